; What stands in for functions of the crate `half`. Each gives the same bits, but for those of a NaN.
; The conversions are inline PTX, so that LLVM makes no arithmetic of 16 bits, which the rest of the build does not know.

attributes #0 = { "impel" nounwind willreturn memory(none) }

define float @impel.half.f16.widen(i16 %bits) {
  %wide = call float asm "cvt.f32.f16 $0, $1;", "=f,h"(i16 %bits) #0
  ret float %wide
}

define i16 @impel.half.f16.narrow(float %wide) {
  %bits = call i16 asm "cvt.rn.f16.f32 $0, $1;", "=h,f"(float %wide) #0
  ret i16 %bits
}

define <8 x i16> @impel.half.narrow_four(<4 x float> %wide, i32 %rounding) {
  %wide0 = extractelement <4 x float> %wide, i64 0
  %bits0 = call i16 @impel.half.f16.narrow(float %wide0)
  %all0 = insertelement <8 x i16> zeroinitializer, i16 %bits0, i64 0
  %wide1 = extractelement <4 x float> %wide, i64 1
  %bits1 = call i16 @impel.half.f16.narrow(float %wide1)
  %all1 = insertelement <8 x i16> %all0, i16 %bits1, i64 1
  %wide2 = extractelement <4 x float> %wide, i64 2
  %bits2 = call i16 @impel.half.f16.narrow(float %wide2)
  %all2 = insertelement <8 x i16> %all1, i16 %bits2, i64 2
  %wide3 = extractelement <4 x float> %wide, i64 3
  %bits3 = call i16 @impel.half.f16.narrow(float %wide3)
  %all3 = insertelement <8 x i16> %all2, i16 %bits3, i64 3
  ret <8 x i16> %all3
}

define float @impel.half.bf16.widen(i16 %bits) {
  %low = zext i16 %bits to i32
  %high = shl i32 %low, 16
  %wide = bitcast i32 %high to float
  ret float %wide
}

; The instruction for this needs sm_80. A tie carries into the upper half only if that is odd.
define i16 @impel.half.bf16.narrow(float %wide) {
  %bits = bitcast float %wide to i32
  %upper = lshr i32 %bits, 16
  %odd = and i32 %upper, 1
  %bias = add i32 %odd, 32767
  %rounded = add i32 %bits, %bias
  %quiet = or i32 %bits, 4194304
  %is_nan = fcmp uno float %wide, 0.0
  %chosen = select i1 %is_nan, i32 %quiet, i32 %rounded
  %low = lshr i32 %chosen, 16
  %narrow = trunc i32 %low to i16
  ret i16 %narrow
}

define i16 @impel.half.bf16.neg(i16 %bits) {
  %negated = xor i16 %bits, -32768
  ret i16 %negated
}
