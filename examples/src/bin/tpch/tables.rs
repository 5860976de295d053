//! The columns of TPC-H that the queries read. Money is in cents, rates in percent, and dates in days since 1970.

use impel::{Result, prelude::*};
use rayon::prelude::*;
use tpchgen::{
    distribution::Distributions,
    generators::{CustomerGenerator, LineItemGenerator, OrderGenerator},
    text::TextPool,
};

#[derive(Clone, Copy, Element)]
pub struct Line {
    pub order: u32,
    pub quantity: i32,
    pub price: i32,
    pub discount: i32,
    pub tax: i32,
    /// The return flag and the status.
    pub flags: [u8; 2],
    pub shipped: i32,
}

#[derive(Clone, Copy, Element)]
pub struct Order {
    pub key: u32,
    pub customer: u32,
    pub date: i32,
    pub priority: i32,
}

#[derive(Clone, Copy, Element)]
pub struct Customer {
    pub key: u32,
    /// The first letter of the market segment, which tells them apart.
    pub segment: u8,
}

pub struct Tables {
    pub lines: Vec<Line>,
    pub orders: Vec<Order>,
    pub customers: Vec<Customer>,
}

impl Tables {
    pub fn generate(scale: f64) -> Self {
        const PARTS: i32 = 64;
        // No query reads a comment, so a little text will do.
        let distributions = Distributions::static_default();
        let text = &TextPool::new(1 << 12, distributions);
        macro_rules! rows {
            ($generator:ident, $convert:expr) => {{
                let part =
                    |part| $generator::new_with_distributions_and_text_pool(scale, part, PARTS, distributions, text);
                (1..=PARTS).into_par_iter().flat_map_iter(|number| part(number).iter().map($convert)).collect()
            }};
        }
        Self {
            lines: rows!(LineItemGenerator, |line| Line {
                order: line.l_orderkey as u32,
                quantity: line.l_quantity as i32,
                price: line.l_extendedprice.0 as i32,
                discount: line.l_discount.0 as i32,
                tax: line.l_tax.0 as i32,
                flags: [line.l_returnflag.as_bytes()[0], line.l_linestatus.as_bytes()[0]],
                shipped: line.l_shipdate.to_unix_epoch(),
            }),
            orders: rows!(OrderGenerator, |order| Order {
                key: order.o_orderkey as u32,
                customer: order.o_custkey as u32,
                date: order.o_orderdate.to_unix_epoch(),
                priority: order.o_shippriority,
            }),
            customers: rows!(CustomerGenerator, |customer| Customer {
                key: customer.c_custkey as u32,
                segment: customer.c_mktsegment.as_bytes()[0],
            }),
        }
    }
}

/// The same on a device, with the line items column by column.
pub struct Database {
    pub order: DeviceVec<u32>,
    /// The quantity, the price, the discount, the tax and the date of shipping.
    pub numbers: [DeviceVec<i32>; 5],
    pub flags: DeviceVec<[u8; 2]>,
    pub orders: DeviceVec<Order>,
    pub customers: DeviceVec<Customer>,
}

impl Database {
    pub fn upload(device: &Device, Tables { lines, orders, customers }: &Tables) -> Result<Self> {
        fn column<T: Element>(device: &Device, lines: &[Line], field: fn(&Line) -> T) -> Result<DeviceVec<T>> {
            device.upload(&lines.par_iter().map(field).collect::<Vec<_>>())
        }
        let number = |field| column(device, lines, field);
        Ok(Self {
            order: column(device, lines, |line| line.order)?,
            numbers: [
                number(|line| line.quantity)?,
                number(|line| line.price)?,
                number(|line| line.discount)?,
                number(|line| line.tax)?,
                number(|line| line.shipped)?,
            ],
            flags: column(device, lines, |line| line.flags)?,
            orders: device.upload(orders)?,
            customers: device.upload(customers)?,
        })
    }

    pub fn download(&self) -> Result<Tables> {
        let lines = self.lines().collect()?.to_vec()?;
        Ok(Tables { lines, orders: self.orders.to_vec()?, customers: self.customers.to_vec()? })
    }

    /// A query loads only the columns whose fields it uses.
    pub fn lines(&self) -> impl IndexedDeviceIterator<Item = Line> {
        let [quantity, price, discount, tax, shipped] = &self.numbers;
        let columns = (&self.order, quantity, price, discount, tax, &self.flags, shipped).into_device_iter();
        columns.map(|(order, quantity, price, discount, tax, flags, shipped)| Line {
            order,
            quantity,
            price,
            discount,
            tax,
            flags,
            shipped,
        })
    }
}
