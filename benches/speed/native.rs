//! Runs one kernel, and prints its result and then its time. The benchmark compiles this on its
//! own, to switch vectorization off.

mod kernels;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let count = arguments[2].parse().unwrap();
    let list = |values: Vec<i32>, separator| values.iter().map(i32::to_string).collect::<Vec<_>>().join(separator);
    let start = std::time::Instant::now();
    let result = match arguments[1].as_str() {
        "fir" => list(kernels::fir(count), " "),
        "crc32" => format!("{:08x}", kernels::crc32(count)),
        "matmul" => list(kernels::matmul(count), ", "),
        _ => list(kernels::sort(count), ", "),
    };
    println!("{result}\n{}", start.elapsed().as_secs_f64());
}
