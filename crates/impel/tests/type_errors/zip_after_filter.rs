use impel::prelude::*;

fn main() -> impel::Result<()> {
    let x = Device::cpu().upload(&[1u32, 2, 3])?;
    x.iter().filter(|&v| v > 1).zip(&x).collect()?;
    Ok(())
}
