use impel::prelude::*;

fn main() -> impel::Result<()> {
    let (mut x, y) = (Device::cpu().upload(&[1u32, 2, 3])?, Device::cpu().upload(&[1u32])?);
    let _ = Clone::clone(&x.iter_mut().filter(|v| **v > 1));
    let _ = x.iter_mut().with(&y).is_sorted_by(|a, b, _| a <= b);
    Ok(())
}
