//! Runs every driver call on a real GPU, with hand-written PTX so that the PTX build plays no part.

use super::*;
use crate::backend::driver::Grid;
use registry::{IMPEL_IMAGES, Image};

/// Passes the argument's second half through the shared memory at that offset, and stores it at the first half.
const STORE: &str = "
.version 7.7
.target sm_75
.address_size 64
.extern .shared .align 16 .b8 memory[];
.visible .entry store(.param .align 8 .b8 argument[16]) {
    .reg .b64 %to, %value, %at;
    ld.param.u64 %to, [argument];
    ld.param.u64 %value, [argument + 8];
    mov.u64 %at, memory;
    add.u64 %at, %at, %value;
    st.volatile.shared.u64 [%at], %value;
    ld.volatile.shared.u64 %value, [%at];
    st.u64 [%to], %value;
    ret;
}";

const GOOD: u64 = 1;
const BROKEN: u64 = 2;

#[linkme::distributed_slice(IMPEL_IMAGES)]
static IMAGES: &[Image] = &[
    Image { id: GOOD, name: "store", ptx: STORE, can_fail: true, panic_sites: &["a.rs:1:2"], machine_code: &[] },
    Image {
        id: BROKEN,
        name: "store",
        ptx: ".version 7.0\n.target sm_75\n.entry store() { nonsense; }",
        can_fail: false,
        panic_sites: &[],
        machine_code: &[],
    },
];

/// Queues a kernel that stores `value`, a multiple of 8, at `to`.
fn store(cuda: &Cuda, id: u64, to: NonNull<u8>, value: usize) -> Result<Loaded> {
    extern "C-unwind" fn entry(_: *const u8) {}
    let (argument, grid) = ([to.addr().get(), value], Grid { blocks: 1, threads: 32, shared_bytes: value + 8 });
    let launch =
        Launch { id, type_name: "Store", entry, argument: argument.as_ptr().cast(), bytes: 16, align: 8, grid };
    // SAFETY: the tests pass room for eight bytes.
    unsafe { cuda.launch(&launch) }.and_then(|()| cuda.load(&launch))
}

#[test]
#[ignore = "needs a GPU"]
fn memory_is_copied_on_any_thread() {
    let cuda = Cuda::open(0).unwrap();
    let memory = cuda.allocate(5).unwrap();
    assert_eq!(memory.addr().get() % 256, 0);
    let (device, mut host) = (memory.as_ptr(), [1, 2, 3, 4, 5]);
    // SAFETY: every range lies in the five bytes.
    unsafe {
        cuda.upload(device, host.as_ptr(), 5).unwrap();
        cuda.fill(device.cast(), 0x0908_0706, 1).unwrap();
        cuda.copy(device.wrapping_add(2), device.wrapping_add(4), 1).unwrap();
        std::thread::scope(|scope| scope.spawn(|| cuda.synchronize()).join()).unwrap().unwrap();
        cuda.download(host.as_mut_ptr(), device, 5).unwrap();
    }
    assert_eq!(host, [6, 7, 5, 9, 5]);

    for bytes in [1 << 42, usize::MAX] {
        assert_eq!(cuda.allocate(bytes), Err(Error::OutOfMemory { bytes }));
    }
    // SAFETY: this is its last use.
    unsafe { cuda.free(memory, 5) };
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_gets_all_the_shared_memory_and_writes_to_the_host() {
    let cuda = Cuda::open(0).unwrap();
    let mailboxes = [(); 2].map(|()| cuda.allocate_host(8).unwrap());
    for (mailbox, value) in mailboxes.into_iter().zip([64, cuda.limits().block_shared_bytes - 8]) {
        assert_eq!(mailbox.addr().get() % 256, 0);
        let error = store(&cuda, BROKEN, mailbox, 0).unwrap_err();
        assert!(error.to_string().contains("line 3"), "{error}");

        assert!(store(&cuda, GOOD, mailbox, value).unwrap().can_fail);
        cuda.synchronize().unwrap();
        // SAFETY: the kernel is done, and this is the mailbox's last use.
        unsafe {
            assert_eq!(mailbox.cast::<usize>().read(), value);
            cuda.free_host(mailbox, 8);
        }
    }
    assert_eq!(cuda.describe_panic(GOOD, 1), "a.rs:1:2");
}

#[test]
#[ignore = "needs a GPU"]
fn a_borrowed_stream_shares_memory_and_outlives_the_borrower() {
    let owner = Cuda::open(0).unwrap();
    let memory = owner.allocate(8).unwrap();
    // SAFETY: `owner` outlives it.
    let borrower = unsafe { Cuda::open_on_stream(owner.raw_stream()) }.unwrap();
    assert_eq!(borrower.raw_context(), owner.raw_context());

    let mut value = 0usize;
    borrower.check_pointer(memory.as_ptr(), 8).unwrap();
    borrower.check_pointer(memory.as_ptr(), 1 << 30).unwrap_err();
    borrower.check_pointer((&raw const value).cast(), 8).unwrap_err();

    store(&borrower, GOOD, memory, 16).unwrap();
    drop(borrower);
    // SAFETY: both have eight bytes, and this is the last use of `memory`.
    unsafe {
        owner.download((&raw mut value).cast(), memory.as_ptr(), 8).unwrap();
        owner.free(memory, 8);
    }
    assert_eq!(value, 16);

    let mut current = ptr::null_mut();
    // SAFETY: it writes one handle.
    unsafe { api::current_context(&mut current) }.unwrap();
    assert!(current.is_null(), "the context stayed bound");
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a GPU"]
fn virtual_memory_counts_only_where_it_is_mapped() {
    use cust::sys::*;
    const PIECE: usize = 2 << 20;
    let cuda = Cuda::open(0).unwrap();
    let (_bound, ok) = (cuda.context.bind().unwrap(), CUresult::CUDA_SUCCESS);
    let location = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };
    let access = CUmemAccessDesc { location, flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    let (mut start, mut piece) = (0, 0);
    // SAFETY: zeros are valid properties, each call writes at most one handle, and the addresses are only looked up.
    unsafe {
        let kind = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        let properties = CUmemAllocationProp { type_: kind, location, ..std::mem::zeroed() };
        assert_eq!(cuMemAddressReserve(&mut start, 4 * PIECE, 0, 0, 0), ok);
        let check = |bytes| cuda.check_pointer(ptr::without_provenance(start as usize), bytes);
        for mapped in [0, PIECE] {
            check(mapped + 1).unwrap_err();
            assert_eq!(cuMemCreate(&mut piece, PIECE, &properties, 0), ok);
            assert_eq!(cuMemMap(start + mapped as u64, PIECE, 0, piece, 0), ok);
            assert_eq!(cuMemRelease(piece), ok);
            check(mapped + 1).unwrap_err();
            assert_eq!(cuMemSetAccess(start + mapped as u64, PIECE, &access, 1), ok);
            check(mapped + PIECE).unwrap();
        }
        check(4 * PIECE).unwrap_err();
        assert_eq!([cuMemUnmap(start, 2 * PIECE), cuMemAddressFree(start, 4 * PIECE)], [ok; 2]);
    }
}
