fn main() -> std::process::ExitCode {
    saccade::main(std::env::args_os().collect())
}
