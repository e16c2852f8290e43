mod one {
    /// Doc.
    #[toolrack::tool]
    fn search() {}

    #[allow(dead_code)]
    mod hidden {
        /// Doc.
        #[toolrack::tool]
        fn out_of_reach() {}
    }
}

#[allow(dead_code)]
mod two {
    /// Doc.
    #[toolrack::tool(name = "search")]
    fn find() {}
}

toolrack::registry!(Tools);

fn main() {
    toolrack::registry!(InAFunction);
}
