use impel::prelude::*;

fn main() -> impel::Result<()> {
    let x = Device::cpu().upload(&[1u32, 2, 3])?;
    x.iter().inclusive_scan(|a, b| a + b).inclusive_scan(u32::max).collect()?;
    Ok(())
}
