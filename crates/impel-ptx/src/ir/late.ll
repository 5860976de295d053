; What stays opaque during optimisation, linked after it.

define i1 @impel.any_failed(i1 %vote) convergent {
  %any = call i1 asm sideeffect "vote.sync.any.pred $0, $1, -1;", "=b,b"(i1 %vote) convergent nounwind willreturn memory(inaccessiblemem: readwrite)
  ret i1 %any
}

define ptr addrspace(1) @impel.global(ptr %pointer) {
  %global = addrspacecast ptr %pointer to ptr addrspace(1)
  ret ptr addrspace(1) %global
}

define <4 x i32> @impel.load_wide(ptr %from, i1 %streams) {
  br i1 %streams, label %streaming, label %plain
plain:
  %words = load <4 x i32>, ptr %from, align 16
  ret <4 x i32> %words
streaming:
  %global = addrspacecast ptr %from to ptr addrspace(1)
  %four = call { i32, i32, i32, i32 } asm sideeffect "ld.global.L1::evict_first.v4.b32 {$0, $1, $2, $3}, [$4];", "=r,=r,=r,=r,l,~{memory}"(ptr addrspace(1) %global) nounwind
  %word0 = extractvalue { i32, i32, i32, i32 } %four, 0
  %words0 = insertelement <4 x i32> poison, i32 %word0, i64 0
  %word1 = extractvalue { i32, i32, i32, i32 } %four, 1
  %words1 = insertelement <4 x i32> %words0, i32 %word1, i64 1
  %word2 = extractvalue { i32, i32, i32, i32 } %four, 2
  %words2 = insertelement <4 x i32> %words1, i32 %word2, i64 2
  %word3 = extractvalue { i32, i32, i32, i32 } %four, 3
  %words3 = insertelement <4 x i32> %words2, i32 %word3, i64 3
  ret <4 x i32> %words3
}

define void @impel.store_wide(ptr %to, <4 x i32> %words) {
  store <4 x i32> %words, ptr %to, align 16
  ret void
}

define void @impel.may_fail() {
  ret void
}

; A panic outside every guard is a bug in impel.
define void @impel.panic(ptr %location) noreturn {
  call void @llvm.trap()
  unreachable
}

define i1 @impel.hide(i1 %condition) {
  %hidden = call i1 asm "mov.pred $0, $1;", "=b,b"(i1 %condition) nounwind willreturn memory(none)
  ret i1 %hidden
}
