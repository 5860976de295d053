; The intrinsics of `impel_kernels::simt`, linked before optimisation.
; They are inline PTX where that costs nothing, because the names of LLVM's own change between its versions.

@impel_shared = external addrspace(3) global [0 x i8], align 128

; Defined with the entry.
declare i32 @impel.thread() speculatable nounwind willreturn memory(none)
declare i32 @impel.threads() speculatable nounwind willreturn memory(none)

; Defined after optimisation, which would take them apart.
declare i1 @impel.any_failed(i1) convergent nounwind willreturn memory(inaccessiblemem: readwrite)
declare ptr addrspace(1) @impel.global(ptr) speculatable nounwind willreturn memory(none)
declare <4 x i32> @impel.load_wide(ptr nocapture, i1) nounwind willreturn nosync nofree memory(argmem: read)
declare void @impel.store_wide(ptr nocapture, <4 x i32>) nounwind willreturn nosync nofree memory(argmem: write)
declare void @impel.may_fail() nounwind willreturn nosync nofree memory(inaccessiblemem: write)

; Each becomes a local of the entry.
declare i64 @impel.swap_position(i64) nounwind willreturn nosync nofree memory(inaccessiblemem: readwrite)
declare ptr @impel.swap_control(ptr) nounwind willreturn nosync nofree memory(inaccessiblemem: readwrite)
declare ptr @impel.swap_report(ptr) nounwind willreturn nosync nofree memory(inaccessiblemem: readwrite)

; "impel" tells this assembly from a user's.
; An exchange between lanes. It stays even if nothing uses its result: rustc knows nothing of warps, and may have copied
; it into two branches, so lanes in the other copy may be waiting for it. For the same reason barriers are not `.aligned`.
attributes #0 = { "impel" convergent nounwind willreturn memory(inaccessiblemem: readwrite) }
; A barrier.
attributes #1 = { "impel" convergent nounwind }
; A hint.
attributes #2 = { "impel" nounwind willreturn memory(inaccessiblemem: readwrite) }
; An access or a fence.
attributes #3 = { "impel" nounwind }
; Arithmetic.
attributes #4 = { "impel" nounwind willreturn memory(none) }

define i32 @__impel_thread() {
  %thread = call i32 @impel.thread()
  ret i32 %thread
}

define i32 @__impel_threads() {
  %threads = call i32 @impel.threads()
  ret i32 %threads
}

define i32 @__impel_block() {
  %block = call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  ret i32 %block
}

define i32 @__impel_blocks() {
  %blocks = call range(i32 1, 2147483648) i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  ret i32 %blocks
}

define ptr @__impel_shared() {
  ret ptr addrspacecast (ptr addrspace(3) @impel_shared to ptr)
}

define void @__impel_sync_block(ptr %site) convergent {
  call void asm sideeffect "barrier.sync 0;", "~{memory}"() #1
  ret void
}

define void @__impel_sync_warp(ptr %site) convergent {
  call void asm sideeffect "bar.warp.sync -1;", "~{memory}"() #1
  ret void
}

define void @__impel_fence(ptr %site) {
  call void asm sideeffect "fence.acq_rel.gpu;", "~{memory}"() #3
  ret void
}

define void @__impel_sleep(i32 %nanoseconds) {
  call void asm sideeffect "nanosleep.u32 $0;", "r"(i32 %nanoseconds) #2
  ret void
}

define i32 @__impel_shuffle(i32 %word, i32 %from) convergent {
  %frozen = freeze i32 %word
  %result = call i32 asm sideeffect "shfl.sync.idx.b32 $0, $1, $2, 31, -1;", "=r,r,r"(i32 %frozen, i32 %from) #0
  ret i32 %result
}

define i32 @__impel_shuffle_up(i32 %word, i32 %distance) convergent {
  %frozen = freeze i32 %word
  %result = call i32 asm sideeffect "shfl.sync.up.b32 $0, $1, $2, 0, -1;", "=r,r,r"(i32 %frozen, i32 %distance) #0
  ret i32 %result
}

define i32 @__impel_shuffle_down(i32 %word, i32 %distance) convergent {
  %frozen = freeze i32 %word
  %result = call i32 asm sideeffect "shfl.sync.down.b32 $0, $1, $2, 31, -1;", "=r,r,r"(i32 %frozen, i32 %distance) #0
  ret i32 %result
}

define i32 @__impel_ballot(i1 zeroext %vote) convergent {
  %votes = call i32 asm sideeffect "vote.sync.ballot.b32 $0, $1, -1;", "=r,b"(i1 %vote) #0
  ret i32 %votes
}

; Eight votes are faster than `match.any`. Written so, `ptxas` sets the predicates of a half with one instruction. It
; would do the same for a whole byte, and then sometimes fail for want of predicates.
define i32 @__impel_match_byte(i32 %word) convergent {
  %high = lshr i32 %word, 4
  %bit0 = call i32 @impel.match_bit(i32 %word, i32 1)
  %bit1 = call i32 @impel.match_bit(i32 %word, i32 2)
  %bit2 = call i32 @impel.match_bit(i32 %word, i32 4)
  %bit3 = call i32 @impel.match_bit(i32 %word, i32 8)
  %bit4 = call i32 @impel.match_bit(i32 %high, i32 1)
  %bit5 = call i32 @impel.match_bit(i32 %high, i32 2)
  %bit6 = call i32 @impel.match_bit(i32 %high, i32 4)
  %bit7 = call i32 @impel.match_bit(i32 %high, i32 8)
  %three = call i32 @impel.and3(i32 %bit0, i32 %bit1, i32 %bit2)
  %five = call i32 @impel.and3(i32 %three, i32 %bit3, i32 %bit4)
  %seven = call i32 @impel.and3(i32 %five, i32 %bit5, i32 %bit6)
  %all = and i32 %seven, %bit7
  ret i32 %all
}

define internal i32 @impel.match_bit(i32 %word, i32 %bit) convergent {
  %same = call i32 asm "{ .reg .pred set; and.b32 $0, $1, $2; setp.ne.u32 set, $0, 0; vote.sync.ballot.b32 $0, set, -1; @!set not.b32 $0, $0; }", "=r,r,r"(i32 %word, i32 %bit) #0
  ret i32 %same
}

define internal i32 @impel.and3(i32 %a, i32 %b, i32 %c) convergent {
  %all = call i32 asm "lop3.b32 $0, $1, $2, $3, 0x80;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c) #0
  ret i32 %all
}

define zeroext i1 @__impel_any(i1 zeroext %vote) convergent {
  %any = call i1 asm sideeffect "vote.sync.any.pred $0, $1, -1;", "=b,b"(i1 %vote) #0
  ret i1 %any
}

define zeroext i1 @__impel_any_failed(i1 zeroext %failed) convergent {
  %any = call i1 @impel.any_failed(i1 %failed)
  ret i1 %any
}

define zeroext i1 @__impel_is_outrun() {
  ret i1 false
}

define i32 @__impel_freeze(i32 %word) {
  %frozen = freeze i32 %word
  ret i32 %frozen
}

define ptr @__impel_global(ptr %pointer) {
  %global = call ptr addrspace(1) @impel.global(ptr %pointer)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}

define void @__impel_check(ptr %pointer, i64 %bytes, i64 %align, i1 zeroext %write) {
  ret void
}

define i64 @__impel_swap_position(i64 %position) {
  %last = call i64 @impel.swap_position(i64 %position)
  ret i64 %last
}

define zeroext i1 @__impel_is_gpu() {
  ret i1 true
}

define ptr @__impel_lent_control() {
  %control = call ptr @impel.swap_control(ptr null)
  call ptr @impel.swap_control(ptr %control)
  ret ptr %control
}

define ptr @__impel_lent_report() {
  %report = call ptr @impel.swap_report(ptr null)
  call ptr @impel.swap_report(ptr %report)
  ret ptr %report
}

define void @__impel_may_fail() {
  call void @impel.may_fail()
  ret void
}

define void @__impel_prefetch(ptr %pointer) {
  %global = addrspacecast ptr %pointer to ptr addrspace(1)
  call void asm sideeffect "prefetch.global.L2 [$0];", "l"(ptr addrspace(1) %global) #2
  ret void
}

; The local side goes word by word, since only integers split to fit the fields that overlap them.
define void @__impel_load_wide(ptr %to, ptr %from, i1 zeroext %streams) {
  %words = call <4 x i32> @impel.load_wide(ptr %from, i1 %streams)
  %to0 = getelementptr inbounds i32, ptr %to, i64 0
  %word0 = extractelement <4 x i32> %words, i64 0
  store i32 %word0, ptr %to0
  %to1 = getelementptr inbounds i32, ptr %to, i64 1
  %word1 = extractelement <4 x i32> %words, i64 1
  store i32 %word1, ptr %to1
  %to2 = getelementptr inbounds i32, ptr %to, i64 2
  %word2 = extractelement <4 x i32> %words, i64 2
  store i32 %word2, ptr %to2
  %to3 = getelementptr inbounds i32, ptr %to, i64 3
  %word3 = extractelement <4 x i32> %words, i64 3
  store i32 %word3, ptr %to3
  ret void
}

define void @__impel_store_wide(ptr %to, ptr %from) {
  %from0 = getelementptr inbounds i32, ptr %from, i64 0
  %word0 = load i32, ptr %from0
  %words0 = insertelement <4 x i32> undef, i32 %word0, i64 0
  %from1 = getelementptr inbounds i32, ptr %from, i64 1
  %word1 = load i32, ptr %from1
  %words1 = insertelement <4 x i32> %words0, i32 %word1, i64 1
  %from2 = getelementptr inbounds i32, ptr %from, i64 2
  %word2 = load i32, ptr %from2
  %words2 = insertelement <4 x i32> %words1, i32 %word2, i64 2
  %from3 = getelementptr inbounds i32, ptr %from, i64 3
  %word3 = load i32, ptr %from3
  %words = insertelement <4 x i32> %words2, i32 %word3, i64 3
  call void @impel.store_wide(ptr %to, <4 x i32> %words)
  ret void
}

; `ptxas` makes a `red` of an `atom` whose result is unused only in a kernel without fences.
define void @__impel_add(ptr %to, i64 %bits, i1 zeroext %is_long, i1 zeroext %is_float) {
  %global = addrspacecast ptr %to to ptr addrspace(1)
  %word = trunc i64 %bits to i32
  br i1 %is_long, label %long, label %short
short:
  br i1 %is_float, label %f32, label %u32
long:
  br i1 %is_float, label %f64, label %u64
u32:
  call void asm sideeffect "red.relaxed.gpu.global.add.u32 [$0], $1;", "l,r,~{memory}"(ptr addrspace(1) %global, i32 %word) #3
  ret void
f32:
  call void asm sideeffect "red.relaxed.gpu.global.add.f32 [$0], $1;", "l,r,~{memory}"(ptr addrspace(1) %global, i32 %word) #3
  ret void
u64:
  call void asm sideeffect "red.relaxed.gpu.global.add.u64 [$0], $1;", "l,l,~{memory}"(ptr addrspace(1) %global, i64 %bits) #3
  ret void
f64:
  call void asm sideeffect "red.relaxed.gpu.global.add.f64 [$0], $1;", "l,l,~{memory}"(ptr addrspace(1) %global, i64 %bits) #3
  ret void
}

define i32 @__impel_peek(ptr %from) {
  %global = addrspacecast ptr %from to ptr addrspace(1)
  %value = call i32 asm sideeffect "ld.relaxed.gpu.global.u32 $0, [$1];", "=r,l,~{memory}"(ptr addrspace(1) %global) #3
  ret i32 %value
}

define i32 @__impel_glance(ptr %from) {
  %global = addrspacecast ptr %from to ptr addrspace(1)
  %value = call i32 asm sideeffect "ld.global.ca.u32 $0, [$1];", "=r,l"(ptr addrspace(1) %global) #2
  ret i32 %value
}

define void @__impel_post(ptr %to, i32 %value) {
  %global = addrspacecast ptr %to to ptr addrspace(1)
  call void asm sideeffect "st.relaxed.gpu.global.u32 [$0], $1;", "l,r,~{memory}"(ptr addrspace(1) %global, i32 %value) #3
  ret void
}

define void @__impel_peek_pair(ptr %from, ptr %values) {
  %global = addrspacecast ptr %from to ptr addrspace(1)
  %pair = call { i64, i64 } asm sideeffect "ld.relaxed.gpu.global.v2.u64 {$0, $1}, [$2];", "=l,=l,l,~{memory}"(ptr addrspace(1) %global) #3
  store { i64, i64 } %pair, ptr %values, align 8
  ret void
}

define void @__impel_post_pair(ptr %to, i64 %first, i64 %second) {
  %global = addrspacecast ptr %to to ptr addrspace(1)
  call void asm sideeffect "st.relaxed.gpu.global.v2.u64 [$0], {$1, $2};", "l,l,l,~{memory}"(ptr addrspace(1) %global, i64 %first, i64 %second) #3
  ret void
}

define void @__impel_post_pair_to_host(ptr %to, i64 %first, i64 %second) {
  %global = addrspacecast ptr %to to ptr addrspace(1)
  call void asm sideeffect "st.relaxed.sys.global.v2.u64 [$0], {$1, $2};", "l,l,l,~{memory}"(ptr addrspace(1) %global, i64 %first, i64 %second) #3
  ret void
}

define float @__impel_add_f32(ptr %cell, float %value) {
  %old = atomicrmw fadd ptr %cell, float %value monotonic, align 4
  ret float %old
}

define double @__impel_add_f64(ptr %cell, double %value) {
  %old = atomicrmw fadd ptr %cell, double %value monotonic, align 8
  ret double %old
}

; The functions of `impel::fast`.
define float @__impel_fast_rsqrt(float %x) {
  %result = call float asm "rsqrt.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

define float @__impel_fast_recip(float %x) {
  %result = call float asm "rcp.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

define float @__impel_fast_exp2(float %x) {
  %result = call float asm "ex2.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

define float @__impel_fast_log2(float %x) {
  %result = call float asm "lg2.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

define float @__impel_fast_sin(float %x) {
  %result = call float asm "sin.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

define float @__impel_fast_cos(float %x) {
  %result = call float asm "cos.approx.f32 $0, $1;", "=f,f"(float %x) #4
  ret float %result
}

; Slices and arrays are compared with these two functions of C.
define i32 @memcmp(ptr %left, ptr %right, i64 %length) {
start:
  br label %test
test:
  %index = phi i64 [ 0, %start ], [ %next, %compare ]
  %done = icmp eq i64 %index, %length
  br i1 %done, label %end, label %compare
compare:
  %left_at = getelementptr inbounds i8, ptr %left, i64 %index
  %right_at = getelementptr inbounds i8, ptr %right, i64 %index
  %left_byte = load i8, ptr %left_at
  %right_byte = load i8, ptr %right_at
  %order = call i32 @llvm.ucmp.i32.i8(i8 %left_byte, i8 %right_byte)
  %next = add nuw i64 %index, 1
  %same = icmp eq i8 %left_byte, %right_byte
  br i1 %same, label %test, label %end
end:
  %result = phi i32 [ 0, %test ], [ %order, %compare ]
  ret i32 %result
}

define i32 @bcmp(ptr %left, ptr %right, i64 %length) {
  %order = call i32 @memcmp(ptr %left, ptr %right, i64 %length)
  ret i32 %order
}
