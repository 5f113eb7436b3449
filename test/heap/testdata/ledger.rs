//! Leaks 1,000 vectors of 4,096 bytes from a method, on a named thread.
struct Ledger(Vec<Vec<u8>>);

impl Ledger {
    #[inline(never)]
    fn add_page(&mut self) {
        self.0.push(std::hint::black_box(vec![1; 4096]));
    }
}

fn main() {
    let fill = || {
        let mut ledger = Ledger(Vec::with_capacity(1000));
        (0..1000).for_each(|_| ledger.add_page());
        ledger.0.leak().len()
    };
    let worker = std::thread::Builder::new().name("clerk".into()).spawn(fill);
    println!("{}", worker.unwrap().join().unwrap());
}
