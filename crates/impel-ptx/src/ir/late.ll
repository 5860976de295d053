; What stays opaque during optimisation, linked after it.

define i1 @impel.any(i1 %vote) convergent {
  %any = call i1 asm sideeffect "vote.sync.any.pred $0, $1, -1;", "=b,b"(i1 %vote) convergent nounwind willreturn memory(inaccessiblemem: readwrite)
  ret i1 %any
}

define ptr addrspace(1) @impel.global(ptr %pointer) {
  %global = addrspacecast ptr %pointer to ptr addrspace(1)
  ret ptr addrspace(1) %global
}

define <4 x i32> @impel.load_wide(ptr %from) {
  %words = load <4 x i32>, ptr %from, align 16
  ret <4 x i32> %words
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
