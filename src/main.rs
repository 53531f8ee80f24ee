fn main() -> std::process::ExitCode {
    tta::main()
}
