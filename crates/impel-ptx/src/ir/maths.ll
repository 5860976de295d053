; Arithmetic for which NVPTX would call a runtime library. Each gives the bits that the host gives.

attributes #0 = { alwaysinline nounwind }

; Squares and multiplies in the order of the host's runtime.
define float @impel.powi.f32(float %x, i32 %n) #0 {
start:
  %magnitude = call i32 @llvm.abs.i32(i32 %n, i1 false)
  br label %turn
turn:
  %bits = phi i32 [ %magnitude, %start ], [ %rest, %turn ]
  %power = phi float [ %x, %start ], [ %square, %turn ]
  %before = phi float [ 1.0, %start ], [ %after, %turn ]
  %odd = trunc i32 %bits to i1
  %product = fmul float %before, %power
  %after = select i1 %odd, float %product, float %before
  %square = fmul float %power, %power
  %rest = lshr i32 %bits, 1
  %done = icmp eq i32 %rest, 0
  br i1 %done, label %end, label %turn
end:
  %negative = icmp slt i32 %n, 0
  %inverse = fdiv float 1.0, %after
  %result = select i1 %negative, float %inverse, float %after
  ret float %result
}

define double @impel.powi.f64(double %x, i32 %n) #0 {
start:
  %magnitude = call i32 @llvm.abs.i32(i32 %n, i1 false)
  br label %turn
turn:
  %bits = phi i32 [ %magnitude, %start ], [ %rest, %turn ]
  %power = phi double [ %x, %start ], [ %square, %turn ]
  %before = phi double [ 1.0, %start ], [ %after, %turn ]
  %odd = trunc i32 %bits to i1
  %product = fmul double %before, %power
  %after = select i1 %odd, double %product, double %before
  %square = fmul double %power, %power
  %rest = lshr i32 %bits, 1
  %done = icmp eq i32 %rest, 0
  br i1 %done, label %end, label %turn
end:
  %negative = icmp slt i32 %n, 0
  %inverse = fdiv double 1.0, %after
  %result = select i1 %negative, double %inverse, double %after
  ret double %result
}

; The top 64 bits of a number, with the lowest set if any bit below them is, and the power of two that scales them back.
; They round to a float as the whole number does.
define { i64, double } @impel.narrow(i128 %x) #0 {
  %zeros = call i128 @llvm.ctlz.i128(i128 %x, i1 false)
  %shift = call i128 @llvm.usub.sat.i128(i128 64, i128 %zeros)
  %top = lshr i128 %x, %shift
  %back = shl i128 %top, %shift
  %lost = icmp ne i128 %back, %x
  %sticky = zext i1 %lost to i64
  %word = trunc i128 %top to i64
  %rounded = or i64 %word, %sticky
  %exponent = trunc i128 %shift to i64
  %biased = add i64 %exponent, 1023
  %bits = shl i64 %biased, 52
  %scale = bitcast i64 %bits to double
  %half = insertvalue { i64, double } poison, i64 %rounded, 0
  %both = insertvalue { i64, double } %half, double %scale, 1
  ret { i64, double } %both
}

define float @impel.uitofp.f32(i128 %x) #0 {
  %both = call { i64, double } @impel.narrow(i128 %x)
  %word = extractvalue { i64, double } %both, 0
  %wide = extractvalue { i64, double } %both, 1
  %scale = fptrunc double %wide to float
  %float = uitofp i64 %word to float
  %result = fmul float %float, %scale
  ret float %result
}

define float @impel.sitofp.f32(i128 %x) #0 {
  %magnitude = call i128 @llvm.abs.i128(i128 %x, i1 false)
  %float = call float @impel.uitofp.f32(i128 %magnitude)
  %negative = icmp slt i128 %x, 0
  %negated = fneg float %float
  %result = select i1 %negative, float %negated, float %float
  ret float %result
}

define double @impel.uitofp.f64(i128 %x) #0 {
  %both = call { i64, double } @impel.narrow(i128 %x)
  %word = extractvalue { i64, double } %both, 0
  %scale = extractvalue { i64, double } %both, 1
  %float = uitofp i64 %word to double
  %result = fmul double %float, %scale
  ret double %result
}

define double @impel.sitofp.f64(i128 %x) #0 {
  %magnitude = call i128 @llvm.abs.i128(i128 %x, i1 false)
  %float = call double @impel.uitofp.f64(i128 %magnitude)
  %negative = icmp slt i128 %x, 0
  %negated = fneg double %float
  %result = select i1 %negative, double %negated, double %float
  ret double %result
}

; Saturates, as `as` does. The constants are 2^-64, 2^64 and 2^128, and each step is exact.
define i128 @impel.fptoui.f64(double %x) #0 {
  %scaled = fmul double %x, 0x3BF0000000000000
  %high = call i64 @llvm.fptoui.sat.i64.f64(double %scaled)
  %whole = uitofp i64 %high to double
  %taken = fmul double %whole, 0x43F0000000000000
  %rest = fsub double %x, %taken
  %low = call i64 @llvm.fptoui.sat.i64.f64(double %rest)
  %wide_high = zext i64 %high to i128
  %wide_low = zext i64 %low to i128
  %shifted = shl i128 %wide_high, 64
  %joined = or i128 %shifted, %wide_low
  %large = fcmp oge double %x, 0x47F0000000000000
  %result = select i1 %large, i128 -1, i128 %joined
  ret i128 %result
}

define i128 @impel.fptosi.f64(double %x) #0 {
  %size = call double @llvm.fabs.f64(double %x)
  %magnitude = call i128 @impel.fptoui.f64(double %size)
  %negative = fcmp olt double %x, 0.0
  %limit = select i1 %negative, i128 u0x80000000000000000000000000000000, i128 u0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF
  %clamped = call i128 @llvm.umin.i128(i128 %magnitude, i128 %limit)
  %negated = sub i128 0, %clamped
  %result = select i1 %negative, i128 %negated, i128 %clamped
  ret i128 %result
}

define i128 @impel.fptoui.f32(float %x) #0 {
  %wide = fpext float %x to double
  %result = call i128 @impel.fptoui.f64(double %wide)
  ret i128 %result
}

define i128 @impel.fptosi.f32(float %x) #0 {
  %wide = fpext float %x to double
  %result = call i128 @impel.fptosi.f64(double %wide)
  ret i128 %result
}
