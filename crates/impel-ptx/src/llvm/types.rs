//! Reads Rust's types from full debug information.

use super::{Value, debug::Node};
use llvm_sys::{core::*, debuginfo::*};
use std::{iter::successors, marker::PhantomData};

// DWARF's tags.
const ARRAY: u16 = 0x01;
const ENUMERATION: u16 = 0x04;
const MEMBER: u16 = 0x0d;
const POINTER: u16 = 0x0f;
const STRUCTURE: u16 = 0x13;
const UNION: u16 = 0x17;
const BASE: u16 = 0x24;
const VARIANTS: u16 = 0x33;

/// The operand of a function's node that lists its generic arguments.
const GENERICS: usize = 9;

/// A type, or a field of one.
pub struct Type<'m> {
    node: Node,
    module: PhantomData<&'m ()>,
}

/// What a type is made of.
pub enum Shape<'m> {
    Number,
    /// With what it points to.
    Pointer(Type<'m>),
    /// With its item.
    Array(Type<'m>),
    /// The parts of a struct, a closure, a union or an enum. They may overlap.
    Parts(Vec<Type<'m>>),
    /// With its type.
    Field(Type<'m>),
}

impl<'m> Type<'m> {
    fn new(node: Node) -> Self {
        Self { node, module: PhantomData }
    }

    pub fn bytes(&self) -> u64 {
        ffi!(LLVMDITypeGetSizeInBits(self.node.metadata())) / 8
    }

    /// Where a part starts in its whole.
    pub fn offset(&self) -> u64 {
        ffi!(LLVMDITypeGetOffsetInBits(self.node.metadata())) / 8
    }

    pub fn name(&self) -> String {
        self.node.text(2).unwrap_or_default()
    }

    /// The crate that defines it. Tuples, arrays and pointers have none.
    pub fn krate(&self) -> Option<String> {
        successors(self.node.parent(), Node::parent).last()?.text(2)
    }

    /// There is none for what rustc is not known to write.
    pub fn shape(&self) -> Option<Shape<'m>> {
        // After the name, LLVM 21 and later put a size and an offset, which are not nodes.
        let inner = || self.node.nodes_from(3).next();
        Some(match ffi!(LLVMGetDINodeTag(self.node.metadata())) {
            BASE | ENUMERATION => Shape::Number,
            POINTER => Shape::Pointer(Self::new(inner()?)),
            ARRAY => Shape::Array(Self::new(inner()?)),
            MEMBER => Shape::Field(Self::new(inner()?)),
            STRUCTURE | UNION | VARIANTS => Shape::Parts(inner()?.nodes_from(0).map(Self::new).collect()),
            _ => return None,
        })
    }
}

impl<'m> Value<'m> {
    /// The first generic argument of this function.
    pub fn generic_argument(self) -> Option<Type<'m>> {
        let context = ffi!(LLVMGetTypeContext(LLVMTypeOf(self.raw)));
        let function = Some(ffi!(LLVMGetSubprogram(self.raw))).filter(|function| !function.is_null())?;
        let generics = Node::new(ffi!(LLVMMetadataAsValue(context, function))).node(GENERICS)?;
        generics.node(0)?.node(1).map(Type::new)
    }
}
