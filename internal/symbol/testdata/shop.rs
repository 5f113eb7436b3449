struct Cart<T> {
    items: Vec<T>,
}

impl<T> Cart<T> {
    #[inline(never)]
    fn add(&mut self, item: T) {
        self.items.push(item);
    }
}

fn main() {
    let mut cart = Cart { items: Vec::new() };
    for argument in std::env::args() {
        cart.add(argument);
    }
    println!("{:?}", cart.items);
}
