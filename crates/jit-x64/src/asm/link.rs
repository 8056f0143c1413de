//! Collects code in numbered sections, in any order, and then joins them with the shortest jumps that reach.

use std::ops::Range;

use super::Cc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// What follows a piece's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tail {
    Nothing,
    /// Unconditional without a condition.
    Jump(Option<Cc>, Label),
    /// Four bytes: the distance from their end.
    Relative(Label),
}

/// Bytes with no label or jump among them.
struct Piece {
    section: u32,
    bytes: Range<u32>,
    tail: Tail,
    /// Of its start, in bytes.
    alignment: u8,
}

#[derive(Default)]
pub struct Assembler {
    pub(super) bytes: Vec<u8>,
    /// The piece that is being written is not among them yet.
    pieces: Vec<Piece>,
    section: u32,
    start: u32,
    alignment: u8,
    /// The piece that each label is in, and how far in.
    labels: Vec<(u32, u32)>,
    /// Where control may arrive other than by a jump.
    entries: Vec<Label>,
    addresses: Vec<Label>,
}

pub struct Linked {
    pub bytes: Vec<u8>,
    /// Where each word is that was written by [`Assembler::address`].
    pub addresses: Vec<u32>,
    offsets: Vec<u32>,
}

impl Linked {
    pub fn offset(&self, label: Label) -> u32 {
        self.offsets[label.0 as usize]
    }
}

const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

impl Assembler {
    fn end_piece(&mut self, tail: Tail) {
        let bytes = std::mem::replace(&mut self.start, self.bytes.len() as u32)..self.start;
        self.pieces.push(Piece { section: self.section, bytes, tail, alignment: std::mem::take(&mut self.alignment) });
    }

    /// Goes on at the end of this section, and returns the one that was current.
    pub fn switch_to(&mut self, section: u32) -> u32 {
        self.end_piece(Tail::Nothing);
        std::mem::replace(&mut self.section, section)
    }

    pub fn align(&mut self, bytes: u8) {
        self.end_piece(Tail::Nothing);
        self.alignment = bytes;
    }

    pub fn label(&mut self) -> Label {
        self.labels.push((u32::MAX, 0));
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        if self.bytes.len() as u32 > self.start {
            self.end_piece(Tail::Nothing);
        }
        self.labels[label.0 as usize] = (self.pieces.len() as u32, 0);
    }

    /// A label for this place, which nothing will jump to.
    pub fn mark(&mut self) -> Label {
        self.labels.push((self.pieces.len() as u32, self.bytes.len() as u32 - self.start));
        Label(self.labels.len() as u32 - 1)
    }

    /// A word that another run would have to change.
    pub fn address(&mut self, address: usize) {
        let place = self.mark();
        self.addresses.push(place);
        self.bytes.extend(address.to_le_bytes());
    }

    /// Control can arrive at the label from outside the code.
    pub fn expose(&mut self, label: Label) {
        self.entries.push(label);
    }

    pub fn jump(&mut self, target: Label) {
        self.end_piece(Tail::Jump(None, target));
    }

    pub fn jump_if(&mut self, condition: Cc, target: Label) {
        self.end_piece(Tail::Jump(Some(condition), target));
    }

    pub fn relative(&mut self, target: Label) {
        self.end_piece(Tail::Relative(target));
    }

    fn piece_of(&self, label: Label) -> usize {
        self.labels[label.0 as usize].0 as usize
    }

    /// Points jumps past the pieces that do nothing but jump, or nothing at all.
    fn shorten_chains(&mut self, order: &[usize]) {
        let mut follower = vec![usize::MAX; self.pieces.len()];
        order.windows(2).for_each(|pair| follower[pair[0]] = pair[1]);
        for index in 0..self.pieces.len() {
            let Tail::Jump(condition, mut target) = self.pieces[index].tail else { continue };
            let mut at = self.piece_of(target);
            // The bound is for a loop that does nothing.
            for _ in 0..12 {
                match self.pieces.get(at).filter(|piece| piece.bytes.is_empty()).map(|piece| piece.tail) {
                    Some(Tail::Jump(None, further)) => (target, at) = (further, self.piece_of(further)),
                    Some(Tail::Nothing) => at = follower[at],
                    _ => break,
                }
            }
            self.pieces[index].tail = Tail::Jump(condition, target);
        }
    }

    /// Removes the jumps that nothing reaches, and those to the next instruction.
    fn drop_idle_jumps(&mut self, order: &[usize]) {
        let mut is_target = vec![false; self.pieces.len()];
        let named = self.pieces.iter().filter_map(|piece| match piece.tail {
            Tail::Jump(_, label) | Tail::Relative(label) => Some(label),
            Tail::Nothing => None,
        });
        named.chain(self.entries.iter().copied()).for_each(|label| is_target[self.piece_of(label)] = true);
        let mut is_reached = true;
        for &index in order {
            let piece = &mut self.pieces[index];
            is_reached |= is_target[index] || !piece.bytes.is_empty();
            if matches!(piece.tail, Tail::Jump(None, _)) && !std::mem::take(&mut is_reached) {
                piece.tail = Tail::Nothing;
            }
        }
        // Going backward, pieces are in one group for as long as no code lies between their starts.
        let (mut groups, mut group) = (vec![0; self.pieces.len()], 1);
        let mut bare_jump: Option<(usize, u32)> = None;
        for &index in order.iter().rev() {
            let group_of = |label: Label| groups[self.piece_of(label)];
            match (self.pieces[index].tail, bare_jump) {
                (Tail::Jump(_, target), _) if group_of(target) == group => self.pieces[index].tail = Tail::Nothing,
                (Tail::Jump(Some(condition), target), Some((jump, after))) if group_of(target) == after => {
                    if let Tail::Jump(_, further) = std::mem::replace(&mut self.pieces[jump].tail, Tail::Nothing) {
                        self.pieces[index].tail = Tail::Jump(Some(condition.negated()), further);
                    }
                }
                _ => {}
            }
            let piece = &self.pieces[index];
            if !piece.bytes.is_empty() || piece.tail != Tail::Nothing {
                bare_jump =
                    (piece.bytes.is_empty() && matches!(piece.tail, Tail::Jump(None, _))).then_some((index, group));
                group += 1;
            }
            bare_jump = bare_jump.filter(|_| !is_target[index]);
            groups[index] = group;
        }
    }

    pub fn finish(mut self) -> Linked {
        self.end_piece(Tail::Nothing);
        let mut order: Vec<usize> = (0..self.pieces.len()).collect();
        order.sort_by_key(|&index| self.pieces[index].section);
        self.shorten_chains(&order);
        self.drop_idle_jumps(&order);
        let (mut starts, mut is_long) = (vec![0u32; self.pieces.len()], vec![false; self.pieces.len()]);
        let tail_bytes = |piece: &Piece, is_long: bool| match piece.tail {
            Tail::Nothing => 0,
            Tail::Jump(condition, _) if is_long => 5 + u32::from(condition.is_some()),
            Tail::Jump(..) => 2,
            Tail::Relative(_) => 4,
        };
        let (mut has_grown, mut size) = (true, 0u32);
        while std::mem::take(&mut has_grown) {
            size = 0;
            for &index in &order {
                let piece = &self.pieces[index];
                starts[index] = size.next_multiple_of(piece.alignment.max(1).into());
                size = starts[index] + piece.bytes.len() as u32 + tail_bytes(piece, is_long[index]);
            }
            for (index, piece) in self.pieces.iter().enumerate() {
                let Tail::Jump(_, target) = piece.tail else { continue };
                let distance = starts[self.piece_of(target)].wrapping_sub(starts[index] + piece.bytes.len() as u32 + 2);
                has_grown |= i8::try_from(distance as i32).is_err() && !std::mem::replace(&mut is_long[index], true);
            }
        }
        let mut bytes = Vec::with_capacity(size as usize);
        for &index in &order {
            let piece = &self.pieces[index];
            while let Some(gap) = (starts[index] as usize).checked_sub(bytes.len() + 1) {
                bytes.extend_from_slice(NOPS[gap.min(NOPS.len() - 1)]);
            }
            bytes.extend_from_slice(&self.bytes[piece.bytes.start as usize..piece.bytes.end as usize]);
            let (Tail::Jump(_, target) | Tail::Relative(target)) = piece.tail else { continue };
            let end = bytes.len() as u32 + tail_bytes(piece, is_long[index]);
            let [a, b, c, d] = starts[self.piece_of(target)].wrapping_sub(end).to_le_bytes();
            match (piece.tail, is_long[index]) {
                (Tail::Jump(None, _), false) => bytes.extend([0xeb, a]),
                (Tail::Jump(None, _), true) => bytes.extend([0xe9, a, b, c, d]),
                (Tail::Jump(Some(Cc(code)), _), false) => bytes.extend([0x70 | code, a]),
                (Tail::Jump(Some(Cc(code)), _), true) => bytes.extend([0x0f, 0x80 | code, a, b, c, d]),
                _ => bytes.extend([a, b, c, d]),
            }
        }
        let offset = |&(piece, within): &(u32, u32)| starts.get(piece as usize).map_or(0, |start| start + within);
        let offsets: Vec<u32> = self.labels.iter().map(offset).collect();
        Linked { bytes, addresses: self.addresses.iter().map(|label| offsets[label.0 as usize]).collect(), offsets }
    }
}
