//! Finds the host's pointers in a kernel's type. Its code cannot show them: it copies pointers and numbers alike.

use crate::llvm::{Shape, Type, Value};
use borsh::{BorshDeserialize, BorshSerialize};
use std::{io, ops::Range};

/// Where a kernel may find addresses on the host.
pub struct Captures {
    /// Bytes of its parameter.
    pointers: Vec<Range<u64>>,
    /// Only a false `unsafe impl Element` puts one into a buffer.
    pub in_buffers: bool,
}

impl Captures {
    /// What must be assumed without types.
    pub fn unknown() -> Self {
        Self { pointers: std::iter::once(0..u64::MAX).collect(), in_buffers: true }
    }

    /// Those of an instance of `entry` with full debug information.
    pub fn of(entry: Value) -> Self {
        let mut captures = Self { pointers: Vec::new(), in_buffers: false };
        let read = entry.generic_argument().and_then(|kernel| captures.add(&kernel, 0, false));
        read.map_or_else(Self::unknown, |()| captures)
    }

    /// Whether any of these bytes of the parameter may belong to a pointer.
    pub fn overlap(&self, bytes: Range<u64>) -> bool {
        self.pointers.iter().any(|pointer| pointer.start < bytes.end && bytes.start < pointer.end)
    }

    /// Adds a value at `offset`. A raw pointer is one of impel's buffers, unless a type of the user's `encloses` it.
    fn add(&mut self, kind: &Type, offset: u64, encloses: bool) -> Option<()> {
        match kind.shape()? {
            Shape::Number => {}
            Shape::Pointer(item) if !encloses && kind.name().starts_with('*') => {
                let mut items = Self { pointers: Vec::new(), in_buffers: false };
                // A struct of the kernels' own, such as the report of a fault, may point to more of their memory.
                items.add(&item, 0, item.krate().is_none_or(|name| name != "impel_kernels"))?;
                self.in_buffers |= !items.pointers.is_empty();
            }
            Shape::Pointer(_) => self.pointers.push(offset..offset + 8),
            Shape::Field(inner) if kind.bytes() > 0 => self.add(&inner, offset, encloses)?,
            Shape::Field(_) => {}
            Shape::Array(item) => {
                for start in (0..kind.bytes()).step_by(item.bytes().max(1) as usize) {
                    let before = self.pointers.len();
                    self.add(&item, offset + start, encloses)?;
                    if self.pointers.len() == before {
                        break;
                    }
                }
            }
            Shape::Parts(parts) => {
                let is_users = kind.krate().is_some_and(|name| !matches!(&*name, "core" | "impel" | "impel_kernels"));
                for part in parts {
                    self.add(&part, offset + part.offset(), encloses || is_users)?;
                }
            }
        }
        Some(())
    }
}

impl BorshSerialize for Captures {
    fn serialize<W: io::Write>(&self, writer: &mut W) -> io::Result<()> {
        (&self.pointers, self.in_buffers).serialize(writer)
    }
}

impl BorshDeserialize for Captures {
    fn deserialize_reader<R: io::Read>(reader: &mut R) -> io::Result<Self> {
        let (pointers, in_buffers) = BorshDeserialize::deserialize_reader(reader)?;
        Ok(Self { pointers, in_buffers })
    }
}
