// Holds about 250 MiB in two collections, says "ready", and waits for standard input to close.
// With --cfg jemalloc it allocates as a program with tikv-jemallocator does.
use std::collections::HashMap;
use std::io::Read;

#[cfg(jemalloc)]
mod jemalloc {
    use std::alloc::{GlobalAlloc, Layout};

    extern "C" {
        fn mallocx(size: usize, flags: i32) -> *mut u8;
        fn sdallocx(block: *mut u8, size: usize, flags: i32);
    }

    struct Jemalloc;

    unsafe impl GlobalAlloc for Jemalloc {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            mallocx(layout.size(), 0)
        }
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            sdallocx(block, layout.size(), 0)
        }
    }

    #[global_allocator]
    static ALLOCATOR: Jemalloc = Jemalloc;
}

#[inline(never)]
fn load_orders() -> HashMap<u64, String> {
    (0..500_000).map(|id| (id, "x".repeat(300))).collect()
}

#[inline(never)]
fn build_index() -> Vec<Vec<u32>> {
    (0..1500).map(|i| (i..i + 10_000).collect()).collect()
}

fn main() {
    let (orders, index) = (load_orders(), build_index());
    println!("ready");
    let _ = std::io::stdin().read(&mut [0]);
    println!("{} {}", orders[&1].len(), index[1][1]);
}
