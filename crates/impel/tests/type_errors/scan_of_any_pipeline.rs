use impel::prelude::*;

fn running_sums(items: impl DeviceIterator<Item = u32>) -> impel::Result<DeviceVec<u32>> {
    items.inclusive_scan(|a, b| a + b).collect()
}

fn main() -> impel::Result<()> {
    running_sums(Device::cpu().range(0..3)).map(drop)
}
