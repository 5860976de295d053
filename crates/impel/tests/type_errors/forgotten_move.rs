use impel::prelude::*;

fn main() -> impel::Result<()> {
    let x = Device::cpu().upload(&[1u32, 2, 3])?;
    let step = 2;
    x.iter().map(|v| v + step).collect()?;
    Ok(())
}
