//! A real llama-server on the loopback interface.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::compare::models::llama_cpp::{MODEL, world};
use crate::support::{World, eventually, oracles, repository};

struct LlamaServer(Child, String);

impl LlamaServer {
    /// It listens before its model is loaded, and answers 503 until then.
    fn start(world: &World, flags: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let flags = format!(
            "{flags} --host 127.0.0.1 --port {} --parallel 32 --ctx-size 8192 --threads 1 --cache-ram 0",
            address.port()
        );
        let mut command = world.command(oracles().join("llama-server"));
        let child =
            command.args(flags.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self(child.unwrap(), format!("http://{address}/v1"));
        eventually(|| TcpStream::connect(address).is_ok());
        server
    }

    fn compare(&self, world: &World, flags: &str) -> Value {
        let flags = format!("--concurrency 32 --request-retries 9 --json {flags}");
        let result = world.compared(&format!("{MODEL} {} {flags}", self.1)).0.json();
        println!("{} {}", result["rows"][0], result["warnings"]);
        result
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs llama.cpp's programs, `gguf` and the reference, and downloads SmolLM2"]
fn sound_files_pass_and_a_coarse_one_or_a_wrong_template_does_not() {
    let world = world(MODEL, "F32 Q8_0");
    world.remembered("llama-quantize F32.gguf Q4_0.gguf Q4_0", &[], &["Q4_0.gguf"]);
    let compare =
        |server: &str, flags: &str| LlamaServer::start(&world, server).compare(&world, flags);
    // This build of llama.cpp has no SIMD, so the prompts and the answers are as few as settle it.
    world.copy(&repository().join("examples"), "examples");
    let plain = "--data examples/everyday.jsonl --metric agreement";
    let coarse = LlamaServer::start(&world, "-m Q4_0.gguf");
    for flags in [plain, "--metric kl"] {
        let result = coarse.compare(&world, &format!("{flags} --limit 16 --max-tokens 6"));
        assert_eq!(result["verdict"], "regression");
    }
    drop(coarse);
    let flags = format!("{plain} --limit 96 --max-tokens 3 --request-option logprobs=1");
    assert_eq!(compare("-m F32.gguf", &flags)["verdict"], "pass");
    let result = compare(
        "-m Q8_0.gguf --chat-template chatml",
        "--metric agreement --limit 32 --max-tokens 4",
    );
    assert!(result["verdict"] != "pass" && result["rows"][0]["subject_mean"].as_f64() < Some(0.95));
    assert!(result["warnings"][0].as_str().unwrap().contains("21 fewer tokens than the baseline"));

    let server = LlamaServer::start(&world, "-m Q8_0.gguf");
    world.run(&format!("compare {MODEL} {} --metric nll", server.1)).fails(2, "it ignores `echo`");
    let result = server.compare(&world, "--limit 100 --max-tokens 12");
    assert_eq!([&result["rows"][0]["metric"], &result["verdict"]], ["kl", "pass"]);
    world.assert_sound_for_the_reference();
}
