//! The stored form of results. `docs/storage.md` gives the bytes; released formats never change.

use steady_core::model::ids::TestId;
use steady_core::model::results::TestResult;

use crate::{Error, Result};

/// A full block then fits in one Postgres page.
pub const TESTS_PER_BLOCK: u32 = 4000;

const DENSE: u8 = 1;
const BITMAP: u8 = 2;
const PAIRS: u8 = 3;

pub fn block_number(test: TestId) -> u32 {
    test.0 / TESTS_PER_BLOCK
}

/// Encodes the results of one block, in order of test id, in the smallest format.
pub fn encode(results: &[(TestId, TestResult)]) -> Vec<u8> {
    let offset = |&(test, _): &(TestId, TestResult)| (test.0 % TESTS_PER_BLOCK) as usize;
    let first = results.first().map_or(0, offset);
    let span = results.last().map_or(0, |last| offset(last) + 1 - first);
    let bitmap_bytes = span.div_ceil(8);
    let sizes = [
        (2 + 2 * span, DENSE),
        (4 + bitmap_bytes + 2 * results.len(), BITMAP),
        (4 * results.len(), PAIRS),
    ];
    let (size, format) = sizes.into_iter().min().unwrap_or_default();

    let mut bytes = Vec::with_capacity(1 + size);
    bytes.push(format);
    let word = |value: usize| (value as u16).to_le_bytes();
    let cell = |&(_, result): &(TestId, TestResult)| result.bits().to_le_bytes();
    match format {
        DENSE => {
            bytes.extend(word(first));
            for result in results {
                bytes.resize(3 + 2 * (offset(result) - first), 0);
                bytes.extend(cell(result));
            }
        }
        BITMAP => {
            bytes.extend([word(first), word(bitmap_bytes)].as_flattened());
            bytes.resize(5 + bitmap_bytes, 0);
            for result in results {
                let bit = offset(result) - first;
                bytes[5 + bit / 8] |= 1 << (bit % 8);
                bytes.extend(cell(result));
            }
        }
        _ => bytes.extend(
            results.iter().flat_map(|result| [word(offset(result)), cell(result)]).flatten(),
        ),
    }
    bytes
}

/// Calls `found` with each result of a block, in order of test id.
pub fn decode(number: u32, bytes: &[u8], mut found: impl FnMut(TestId, TestResult)) -> Result<()> {
    let unreadable = || Error::corrupt("a block of results in no known format");
    let word = |low: u8, high: u8| u16::from_le_bytes([low, high]);
    let words = |bytes| <[u8]>::as_chunks(bytes).0.iter().map(|&pair| u16::from_le_bytes(pair));
    let mut emit = |offset: u32, bits: u16| {
        if let Some(result) = TestResult::from_bits(bits) {
            found(TestId(number * TESTS_PER_BLOCK + offset), result);
        }
    };
    match *bytes {
        [DENSE, a, b, ref cells @ ..] => {
            (u32::from(word(a, b))..)
                .zip(words(cells))
                .for_each(|(offset, bits)| emit(offset, bits));
        }
        [BITMAP, a, b, c, d, ref rest @ ..] => {
            let (bitmap, cells) =
                rest.split_at_checked(word(c, d).into()).ok_or_else(unreadable)?;
            let mut cells = words(cells);
            // Jumping from one set bit to the next spares a guessed branch for each test.
            for (first, bytes) in (u32::from(word(a, b))..).step_by(64).zip(bitmap.chunks(8)) {
                let mut present = bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
                while present != 0
                    && let Some(bits) = cells.next()
                {
                    emit(first + present.trailing_zeros(), bits);
                    present &= present - 1;
                }
            }
        }
        [PAIRS, ref pairs @ ..] => {
            for &[a, b, c, d] in pairs.as_chunks().0 {
                emit(word(a, b).into(), word(c, d));
            }
        }
        _ => return Err(unreadable()),
    }
    Ok(())
}

/// Calls `found` with the results of some tests of a block, given in order, without decoding the rest.
pub fn look_up(
    number: u32,
    bytes: &[u8],
    tests: &[TestId],
    mut found: impl FnMut(TestId, TestResult),
) -> Result<()> {
    let word_at =
        |words: &[u8], index: usize| Some(u16::from_le_bytes(*words.as_chunks().0.get(index)?));
    let offset = |test: TestId, first: [u8; 2]| {
        ((test.0 % TESTS_PER_BLOCK) as usize).checked_sub(u16::from_le_bytes(first).into())
    };
    let bits = |test: TestId| match *bytes {
        [DENSE, a, b, ref cells @ ..] => word_at(cells, offset(test, [a, b])?),
        [BITMAP, a, b, c, d, ref rest @ ..] => {
            let (bitmap, cells) = rest.split_at_checked(u16::from_le_bytes([c, d]).into())?;
            let bit = offset(test, [a, b])?;
            let byte = bitmap.get(bit / 8).filter(|&&byte| byte & 1 << (bit % 8) != 0)?;
            let before: u32 = bitmap[..bit / 8].iter().map(|byte| byte.count_ones()).sum();
            word_at(cells, (before + (byte & ((1 << (bit % 8)) - 1)).count_ones()) as usize)
        }
        _ => None,
    };
    if let [DENSE | BITMAP, ..] = bytes {
        let results =
            tests.iter().filter_map(|&test| Some((test, TestResult::from_bits(bits(test)?)?)));
        results.for_each(|(test, result)| found(test, result));
        return Ok(());
    }
    decode(number, bytes, |test, result| {
        if tests.binary_search(&test).is_ok() {
            found(test, result);
        }
    })
}

#[cfg(test)]
mod tests {
    use steady_core::model::enums::Verdict;

    use super::*;

    fn passes(tests: impl IntoIterator<Item = u32>) -> Vec<(TestId, TestResult)> {
        let pass =
            |test: u32| TestResult::new(Verdict::Passed, Some(f64::from(test % 100) / 1000.0));
        tests.into_iter().map(|test| (TestId(test), pass(test))).collect()
    }

    #[test]
    fn the_stored_bytes_are_fixed() {
        assert_eq!(encode(&passes([4001, 4002])), [1, 1, 0, 2, 0x60, 3, 0x60]);
        assert_eq!(encode(&passes([0, 300])), [3, 0, 0, 1, 0x60, 44, 1, 1, 0x60]);
        let bitmap = [2, 2, 0, 2, 0, 0b0101_0001, 0b0100_0000, 3, 0x60, 7, 0x60, 9, 0x60, 17, 0x60];
        assert_eq!(encode(&passes([2, 6, 8, 16])), bitmap);
    }

    #[test]
    fn every_density_round_trips_in_at_most_four_bytes_a_result() {
        let mut random = fastrand::Rng::with_seed(5);
        for density in [0.002, 0.03, 0.1, 0.5, 0.97, 1.0] {
            let results = passes((8000..12_000).filter(|_| random.f64() < density));
            let bytes = encode(&results);
            let mut decoded = Vec::new();
            decode(2, &bytes, |test, result| decoded.push((test, result))).unwrap();
            assert_eq!(decoded, results);
            let wanted = Vec::from_iter((8000..12_000).step_by(7).map(TestId));
            let mut found = Vec::new();
            look_up(2, &bytes, &wanted, |test, result| found.push((test, result))).unwrap();
            decoded.retain(|(test, _)| wanted.contains(test));
            assert_eq!(found, decoded);
            assert!(bytes.len() <= 1 + 4 * results.len());
        }
        assert!(decode(0, &[9, 0, 0], |_, _| {}).is_err());
    }
}
