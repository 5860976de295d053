use impel::prelude::*;

fn main() -> impel::Result<()> {
    let x = Device::cpu().upload(&[1u32, 2, 3])?;
    let table = vec![4, 5, 6, 7];
    x.iter().map(move |v| table[v as usize]).collect()?;
    Ok(())
}
