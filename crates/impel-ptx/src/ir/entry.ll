; A kernel's entry. This is a format string.

declare void @impel.body(ptr)

define ptx_kernel void @{name}({parameter}) convergent nounwind {{
  call void @impel.body(ptr {argument})
  ret void
}}

; LLVM 20 knows only this form, and later versions convert it. A constant parameter is never copied.
!nvvm.annotations = !{{!0}}
!0 = !{{ptr @{name}, !"maxntidx", i32 {max_threads}, {min_blocks}!"grid_constant", !{{{constant}}}}}

define i32 @impel.thread() {{
  %thread = call range(i32 0, {max_threads}) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %thread
}}

define i32 @impel.threads() {{
  %threads = call range(i32 1, {threads_end}) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  ret i32 %threads
}}
