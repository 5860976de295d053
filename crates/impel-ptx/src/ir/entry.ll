; A kernel's entry. This is a format string.

declare void @impel.body(ptr)

define ptx_kernel void @{name}({parameter}) convergent nounwind "nvvm.maxntid"="{max_threads}" "nvvm.minctasm"="{min_blocks}" {{
  call void @impel.body(ptr {argument})
  ret void
}}

define i32 @impel.thread() {{
  %thread = call range(i32 0, {max_threads}) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %thread
}}

define i32 @impel.threads() {{
  %threads = call range(i32 1, {threads_end}) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  ret i32 %threads
}}
