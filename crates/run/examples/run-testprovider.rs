//! The test provider as an executable, for the tests of this crate. It is an example so that it is never installed.

fn main() {
    terrane_testprovider::serve();
}
