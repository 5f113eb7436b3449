use std::collections::HashMap;

#[inline(never)]
fn load_orders() -> HashMap<u64, String> {
    (0..100_000).map(|id| (id, "x".repeat(300))).collect()
}

fn main() {
    let orders = load_orders();
    println!("{}", orders.len());
    std::mem::forget(orders);
}
