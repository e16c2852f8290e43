//! Measures a DEFLATE stream (RFC 1951) without making its output. The PDF reader inflates with no limit.

/// Whether a zlib stream gives at most `limit` bytes, up to its end or its first fault.
pub(super) fn fits(zlib: &[u8], limit: usize) -> bool {
    const BEST_RATIO: usize = 1032;
    if zlib.len() <= limit / BEST_RATIO {
        return true;
    }
    let mut meter = Meter { input: zlib, bit: 16, size: 0 };
    while meter.size <= limit && meter.block() == Some(Block::NotLast) {}
    meter.size <= limit
}

#[derive(PartialEq, Eq)]
enum Block {
    NotLast,
    Last,
}

/// A canonical Huffman code.
struct Code {
    /// How many symbols have each length.
    counts: [usize; 16],
    /// By length, and then by value.
    symbols: Vec<usize>,
}

impl Code {
    fn new(lengths: &[usize]) -> Self {
        let mut symbols: Vec<_> = (0..lengths.len()).filter(|&symbol| lengths[symbol] > 0).collect();
        symbols.sort_by_key(|&symbol| lengths[symbol]);
        let mut counts = [0; 16];
        symbols.iter().for_each(|&symbol| counts[lengths[symbol]] += 1);
        Self { counts, symbols }
    }
}

/// Its methods give `None` at a fault, or at the end of the input.
struct Meter<'a> {
    input: &'a [u8],
    bit: usize,
    size: usize,
}

impl Meter<'_> {
    fn bits(&mut self, count: usize) -> Option<usize> {
        let mut value = 0;
        for place in 0..count {
            value |= usize::from((self.input.get(self.bit / 8)? >> (self.bit % 8)) & 1) << place;
            self.bit += 1;
        }
        Some(value)
    }

    fn symbol(&mut self, code: &Code) -> Option<usize> {
        let (mut offset, mut shorter) = (0, 0);
        for &count in &code.counts[1..] {
            offset = offset * 2 + self.bits(1)?;
            if offset < count {
                return code.symbols.get(shorter + offset).copied();
            }
            offset -= count;
            shorter += count;
        }
        None
    }

    fn block(&mut self) -> Option<Block> {
        let block = if self.bits(1)? == 1 { Block::Last } else { Block::NotLast };
        match self.bits(2)? {
            0 => {
                self.bit = self.bit.next_multiple_of(8);
                let length = self.bits(16)?;
                self.size += length;
                self.bit += 16 + length * 8;
            }
            1 => {
                let literals = [&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat();
                self.contents(&Code::new(&literals), &Code::new(&[5; 32]))?;
            }
            2 => {
                let (literals, distances) = self.codes()?;
                self.contents(&literals, &distances)?;
            }
            _ => return None,
        }
        Some(block)
    }

    fn codes(&mut self) -> Option<(Code, Code)> {
        const ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
        let (literals, distances, given) = (self.bits(5)? + 257, self.bits(5)? + 1, self.bits(4)? + 4);
        let mut lengths = [0; 19];
        for &symbol in &ORDER[..given] {
            lengths[symbol] = self.bits(3)?;
        }
        let (code, mut lengths) = (Code::new(&lengths), Vec::new());
        while lengths.len() < literals + distances {
            let (length, times) = match self.symbol(&code)? {
                16 => (*lengths.last()?, 3 + self.bits(2)?),
                17 => (0, 3 + self.bits(3)?),
                18 => (0, 11 + self.bits(7)?),
                length => (length, 1),
            };
            lengths.resize(lengths.len() + times, length);
        }
        Some((Code::new(&lengths[..literals]), Code::new(&lengths[literals..literals + distances])))
    }

    fn contents(&mut self, literals: &Code, distances: &Code) -> Option<()> {
        loop {
            let symbol = self.symbol(literals)?;
            let length = match symbol {
                ..256 => 1,
                256 => return Some(()),
                257..265 => symbol - 254,
                265..285 => {
                    let extra = (symbol - 261) / 4;
                    3 + ((4 + (symbol - 261) % 4) << extra) + self.bits(extra)?
                }
                _ => 258,
            };
            self.size = self.size.saturating_add(length);
            if symbol > 256 {
                let distance = self.symbol(distances)?;
                self.bit += (distance / 2).saturating_sub(1);
            }
        }
    }
}
