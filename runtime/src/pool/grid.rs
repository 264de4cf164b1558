//! Cuts the rows and columns of a with-loop into blocks. The cut depends on the arguments alone, never on the
//! number of threads, so folds combine alike on any.

/// Bounds the storage for the blocks' results.
const MOST_BLOCKS: u64 = 4096;

#[derive(Debug, PartialEq)]
struct Grid {
    height: u64,
    width: u64,
    across: u64,
    blocks: u64,
}

/// A block is some whole rows, or a part of one whose width is a multiple of `step`, and holds about `size`
/// elements. With a `side`, it is that wide and at least that high.
fn cut(rows: u64, columns: u64, size: u64, step: u64, side: u64) -> Grid {
    let size = size.max(rows.saturating_mul(columns).div_ceil(MOST_BLOCKS));
    let width = if side > 0 {
        side
    } else {
        size.next_multiple_of(step)
    }
    .min(columns);
    let height = (size / width).max(side).max(1);
    let across = columns.div_ceil(width);
    Grid {
        height,
        width,
        across,
        blocks: rows.div_ceil(height) * across,
    }
}

/// An element takes `cycles`, and a block should take `block_cycles`.
#[unsafe(no_mangle)]
extern "C" fn sac_cut_grid(
    sizes: &mut [u64; 3],
    rows: u64,
    columns: u64,
    cycles: u64,
    block_cycles: u64,
    step: u64,
    side: u64,
) -> u64 {
    let grid = cut(rows, columns, block_cycles.div_ceil(cycles), step, side);
    *sizes = [grid.height, grid.width, grid.across];
    grid.blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_rows_go_together_and_long_ones_are_cut() {
        assert_eq!(
            cut(1000, 10, 100, 64, 0),
            Grid {
                height: 10,
                width: 10,
                across: 1,
                blocks: 100
            }
        );
        assert_eq!(
            cut(3, 1000, 100, 64, 0),
            Grid {
                height: 1,
                width: 128,
                across: 8,
                blocks: 24
            }
        );
    }

    #[test]
    fn a_side_gives_squares() {
        assert_eq!(
            cut(100, 100, 50, 64, 32),
            Grid {
                height: 32,
                width: 32,
                across: 4,
                blocks: 16
            }
        );
    }

    #[test]
    fn a_huge_loop_gets_larger_blocks_and_not_more() {
        assert_eq!(cut(1, 1 << 40, 100, 64, 0).blocks, MOST_BLOCKS);
    }
}
