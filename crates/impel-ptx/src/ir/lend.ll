; Only a kernel that prints gets this.

declare ptr @impel.swap_control(ptr) nounwind willreturn nosync nofree memory(inaccessiblemem: readwrite)
declare ptr @impel.swap_report(ptr) nounwind willreturn nosync nofree memory(inaccessiblemem: readwrite)

define void @__impel_lend_status(ptr %control, ptr %report) noinline {
  call ptr @impel.swap_control(ptr %control)
  call ptr @impel.swap_report(ptr %report)
  ret void
}
