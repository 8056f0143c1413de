//! Where fields go: widest first, so that little is lost to alignment, and in a superclass's gaps where they fit.

use std::cmp::Reverse;

use tenure_classfile::descriptor::Kind;

/// The fields placed so far.
pub(super) struct Layout {
    pub end: u32,
    /// Unused bytes before `end`, as (offset, length).
    pub gaps: Vec<(u32, u32)>,
}

impl Layout {
    /// Gives each field its offset. References lie side by side, which keeps the collector's masks short.
    pub fn place_all<'a>(&mut self, fields: impl Iterator<Item = (Kind, &'a mut u32)>) {
        let mut fields: Vec<_> = fields.collect();
        fields.sort_by_key(|&(kind, _)| (Reverse(kind.size()), kind != Kind::Reference));
        for (kind, offset) in fields {
            *offset = self.place(kind.size() as u32);
        }
    }

    pub fn place(&mut self, size: u32) -> u32 {
        let fit = self.gaps.iter().position(|&(start, length)| start.next_multiple_of(size) + size <= start + length);
        let (start, end) = match fit {
            Some(gap) => {
                let (start, length) = self.gaps.remove(gap);
                (start, start + length)
            }
            None => {
                let start = self.end;
                self.end = start.next_multiple_of(size) + size;
                (start, self.end)
            }
        };
        let offset = start.next_multiple_of(size);
        let left = [(start, offset - start), (offset + size, end - offset - size)];
        self.gaps.extend(left.into_iter().filter(|&(_, length)| length > 0));
        offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place<const N: usize>(layout: &mut Layout, kinds: [Kind; N]) -> [u32; N] {
        let mut offsets = [0; N];
        layout.place_all(kinds.into_iter().zip(&mut offsets));
        offsets
    }

    #[test]
    fn a_subclass_fills_the_gaps_that_alignment_left() {
        let mut layout = Layout { end: 8, gaps: Vec::new() };
        assert_eq!(place(&mut layout, [Kind::Byte]), [8]);
        assert_eq!(place(&mut layout, [Kind::Short, Kind::Long, Kind::Reference]), [10, 16, 12]);
        assert_eq!(place(&mut layout, [Kind::Boolean, Kind::Int, Kind::Reference]), [9, 28, 24]);
        assert_eq!((layout.end, layout.gaps), (32, vec![]));
    }
}
