//! Git repositories, and `git http-backend` to serve them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Reply, Request, Server};

pub struct Repository {
    pub dir: PathBuf,
}

impl Repository {
    /// On the branch `main`.
    pub fn create(dir: PathBuf) -> Repository {
        fs::create_dir_all(&dir).unwrap();
        let repository = Repository { dir };
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    /// Writes the files, and gives the commit's hash.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.dir.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            self.git(&["add", name]);
        }
        self.git(&["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = git().current_dir(&self.dir).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

/// Serves the repositories under `root` by HTTPS. With a `login`, that must be the `Authorization` header.
pub fn serve(root: &Path, login: Option<&'static str>) -> Server {
    let root = root.to_owned();
    Server::https(move |request| match login {
        Some(login) if request.header("authorization") != Some(login) => {
            Reply::status(401).header("www-authenticate", "Basic realm=\"git\"")
        }
        _ => backend(&root, request),
    })
}

fn backend(root: &Path, request: &Request) -> Reply {
    let mut command = git();
    command.arg("http-backend").env("GIT_PROJECT_ROOT", root).env("GIT_HTTP_EXPORT_ALL", "1");
    command.envs([("REQUEST_METHOD", &request.method), ("PATH_INFO", &request.path), ("QUERY_STRING", &request.query)]);
    for (variable, header) in [
        ("CONTENT_TYPE", "content-type"),
        ("HTTP_CONTENT_ENCODING", "content-encoding"),
        ("GIT_PROTOCOL", "git-protocol"),
    ] {
        command.envs(request.header(header).map(|value| (variable, value)));
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers = str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    headers.fold(Reply::ok(&output[end + 4..]), |reply, (name, value)| match name {
        "Status" => reply.with_status(value[..3].parse().unwrap()),
        "Content-Length" => reply,
        _ => reply.header(name, value),
    })
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    git
}
