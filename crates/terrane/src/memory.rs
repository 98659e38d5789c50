//! The allocator, and how it gets its pages.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs before `main`, since Rust's own start already allocates.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = at_start;

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
extern "C" fn at_start() {
    // C's allocator has little to do here, and would map a heap for each thread.
    // SAFETY: It takes plain integers, and no other thread exists yet.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    start_with_small_pages();
}

/// Keeps huge pages out of the start of the heap, which is all that a short run uses.
///
/// They speed up a large run by a fifth. But each is cleared whole when first touched, and in a virtual machine that
/// has given its free memory back, that can double the time of a short one.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn start_with_small_pages() {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    const START_BYTES: usize = 32 << 20;

    // SAFETY: Both options take plain integers, and only choose the size of pages.
    let control = |option, value: libc::c_ulong| unsafe { libc::prctl(option, value, 0usize, 0usize, 0usize) };
    if control(libc::PR_GET_THP_DISABLE, 0) != 0 {
        return;
    }
    // The allocator makes one large mapping, writes to its start at once, and fills it from there.
    control(libc::PR_SET_THP_DISABLE, 1);
    let early = std::hint::black_box(Box::into_raw(Box::new(0u8)));
    let start = early.map_addr(|address| address - address % HUGE_PAGE_BYTES);
    // SAFETY: This advice changes neither content nor access, wherever it falls. If it fails, a run is only slower.
    unsafe { libc::madvise(start.cast(), START_BYTES, libc::MADV_NOHUGEPAGE) };
    control(libc::PR_SET_THP_DISABLE, 0);
}
