//! The examples, written directly in Rust. Tests take their results as the truth, and the benchmark
//! takes their speed as its yardstick.

use std::hint::black_box;

pub fn fir(passes: u32) -> Vec<i32> {
    let taps: [i32; 16] = black_box([-1, -2, -2, 2, 12, 27, 42, 50, 50, 42, 27, 12, 2, -2, -2, -1]);
    let mut signal: [i32; 47] = black_box([
        93, 112, 88, 105, 97, 118, 84, 101, 109, 92, 115, 86, -104, -89, -117, -95, -108, -83, -111, -98, -91, -113,
        -87, -102, 107, 94, 116, 85, 103, 111, 90, 99, 114, 87, 106, 96, -92, -115, -86, -109, -97, -103, -118, -84,
        -101, -110, -95,
    ]);
    for _ in 0..passes {
        for n in 0..32 {
            signal[n] = taps.iter().zip(&signal[n..]).map(|(tap, sample)| tap * sample).sum::<i32>() >> 8;
        }
    }
    signal[..32].to_vec()
}

pub fn crc32(copies: u32) -> u32 {
    let message = black_box(b"The quick brown fox jumps over the lazy dog");
    // With a polynomial that it can see, the compiler swaps this algorithm for a table.
    let (mut crc, polynomial) = (u32::MAX, black_box(0xedb8_8320));
    for _ in 0..copies {
        for &byte in message {
            crc ^= u32::from(byte);
            for _ in 0..8 {
                crc = if crc & 1 == 1 { crc >> 1 ^ polynomial } else { crc >> 1 };
            }
        }
    }
    !crc
}

pub fn matmul(exponent: u32) -> Vec<i32> {
    let matrix: [[i32; 8]; 8] = black_box([
        [3, -1, 4, 1, -5, 9, 2, -6],
        [5, 3, -5, 8, 9, -7, 9, 3],
        [-2, 3, 8, 4, 6, 2, -6, 4],
        [3, 3, 8, -3, 2, 7, 9, -5],
        [0, -2, 8, 8, -4, 1, 9, 7],
        [1, 6, -9, 3, 9, 9, 3, -7],
        [5, -1, 0, 5, 8, 2, 0, 9],
        [-7, 4, 9, 4, -4, 5, 9, 2],
    ]);
    let (mut power, mut product) = (matrix, [[0; 8]; 8]);
    for _ in 1..exponent {
        for (row, results) in power.iter().zip(&mut product) {
            for (column, result) in results.iter_mut().enumerate() {
                *result = (0..8).fold(0i32, |sum, k| sum.wrapping_add(row[k].wrapping_mul(matrix[k][column])));
            }
        }
        power = product;
    }
    power.concat()
}

pub fn sort(rounds: u32) -> Vec<i32> {
    let (mut numbers, mut seed) = ([0; 64], black_box(1i32));
    for _ in 0..rounds {
        for number in &mut numbers {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            *number = seed >> 21;
        }
        quicksort(black_box(&mut numbers));
    }
    numbers.to_vec()
}

fn quicksort(mut numbers: &mut [i32]) {
    while let [_, .., pivot] = *numbers {
        let (last, mut boundary) = (numbers.len() - 1, 0);
        for next in 0..last {
            if numbers[next] < pivot {
                numbers.swap(boundary, next);
                boundary += 1;
            }
        }
        numbers.swap(boundary, last);
        let (lower, upper) = numbers.split_at_mut(boundary);
        quicksort(lower);
        numbers = &mut upper[1..];
    }
}
