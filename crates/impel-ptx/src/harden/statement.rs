//! Reads PTX as far as the rewrites need it.

/// One instruction.
pub struct Instruction<'t> {
    /// What comes before it in its statement: white space, labels, comments and braces.
    pub lead: &'t str,
    /// Its predicate with the space after it, or nothing.
    pub guard: &'t str,
    /// Its name with all suffixes, such as `st.global.v2.b32`.
    pub opcode: &'t str,
    operands: &'t str,
}

impl<'t> Instruction<'t> {
    /// Reads the text up to and including a semicolon. A directive reads as an instruction that no rewrite knows.
    pub fn parse(statement: &'t str) -> Option<Self> {
        let body = statement.strip_suffix(';')?;
        let line = body.rsplit('\n').next()?.trim_start_matches(['{', '}', ' ', '\t']);
        let guard = if line.starts_with('@') { &line[..=line.find([' ', '\t'])?] } else { "" };
        let (opcode, operands) = line[guard.len()..].trim_start().split_once([' ', '\t'])?;
        Some(Self { lead: &body[..body.len() - line.len()], guard, opcode, operands })
    }

    /// Its name without the suffixes.
    pub fn name(&self) -> &'t str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The width of its last type, if that is an integer or plain bits.
    pub fn integer_bits(&self) -> Option<u32> {
        self.opcode.rsplit('.').next()?.strip_prefix(['b', 's', 'u'])?.parse().ok()
    }

    /// Whether its last type is a float of at most 32 bits.
    pub fn reads_short_floats(&self) -> bool {
        matches!(self.opcode.rsplit('.').next(), Some("f32" | "f16" | "bf16"))
    }

    /// Whether any of its types is a float.
    pub fn has_floats(&self) -> bool {
        self.opcode.split('.').any(|suffix| matches!(suffix, "f64" | "f32" | "f16" | "bf16"))
    }

    /// Its operands. Each member of a vector counts as one.
    pub fn operands(&self) -> Vec<&'t str> {
        self.operands.split(',').map(|operand| operand.trim_matches(['{', '}', ' ', '\t'])).collect()
    }
}

/// Whether an operand is no number, and no variable's address.
pub fn is_register(operand: &str) -> bool {
    operand.starts_with('%')
}

/// The width of one of LLVM's registers, whose names tell their class.
pub fn register_bits(operand: &str) -> Option<u32> {
    match operand.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rs" => Some(16),
        "%r" | "%f" => Some(32),
        "%rd" | "%fd" => Some(64),
        _ => None,
    }
}
