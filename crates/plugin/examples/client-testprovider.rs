//! The test provider as an executable, for this crate's tests.

fn main() {
    terrane_testprovider::serve();
}
