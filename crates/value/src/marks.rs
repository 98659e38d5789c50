//! The flags that follow a value through every operation.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Marks: u8 {
        const SENSITIVE = 1;
        const EPHEMERAL = 2;
    }
}

impl Marks {
    pub const NONE: Marks = Marks::empty();
    pub const ALL: Marks = Marks::all();
}
