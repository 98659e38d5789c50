//! A module registry, and a catalog of modules in every kind of source, for terrane and OpenTofu alike.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use crate::git::{self, Repository};
use crate::oci::{self, Access, LOGIN};
use crate::{Reply, Request, Server};

/// The text of a module whose output `name` is this.
pub fn module(name: &str) -> String {
    format!("output \"name\" {{ value = \"{name}\" }}\n")
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Answers for `acme/net/aws`, in these versions with their locations, to the token `sesame`.
/// A relative location goes in the header, and any other in the body.
pub fn registry(request: &Request, releases: &[(&str, &str)]) -> Reply {
    if request.path == "/.well-known/terraform.json" {
        return Reply::json(json!({"modules.v1": "/v1/modules/"}));
    } else if request.header("authorization") != Some("Bearer sesame") {
        return Reply::status(401);
    }
    let endpoint = request.path.strip_prefix("/v1/modules/acme/net/aws/").unwrap_or_default();
    match releases.iter().find(|(version, _)| endpoint.strip_suffix("/download") == Some(version)) {
        Some((_, location)) if location.starts_with(['.', '/']) => {
            Reply::status(204).header("x-terraform-get", *location)
        }
        Some((_, location)) => Reply::json(json!({"location": location})),
        None if endpoint == "versions" => {
            let versions: Vec<_> = releases.iter().map(|(version, _)| json!({"version": version})).collect();
            Reply::json(json!({"modules": [{"versions": versions}]}))
        }
        None => Reply::status(404),
    }
}

/// Running servers, and the files that a client needs for them.
pub struct Catalog {
    /// Holds `repositories/net.git`.
    pub dir: TempDir,
    pub repository: Repository,
    pub git: Server,
    /// Archives, pages that point to packages, and the registry.
    pub web: Server,
    pub oci: Server,
    commit: String,
    artifact: String,
}

impl Catalog {
    pub fn start() -> Catalog {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("repositories");
        let git = git::serve(&root, None);
        let vendored = Repository::create(root.join("vendored.git")).commit(&[("main.tf", &module("vendored"))]);
        let repository = Repository::create(root.join("net.git"));
        let commit = repository.commit(&[("main.tf", &module("git first"))]);
        let nested = "module \"up\" { source = \"../..\" }\noutput \"name\" { value = \"in ${module.up.name}\" }";
        repository.commit(&[("main.tf", &module("git tag")), ("modules/inner/main.tf", nested)]);
        repository.git(&["tag", "v1"]);
        repository.git(&["switch", "--create", "topic/x"]);
        repository.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{vendored},vendor")]);
        let submodules = "[submodule \"vendor\"]\npath = vendor\nurl = ../vendored.git\n";
        repository.commit(&[("main.tf", &module("git branch")), (".gitmodules", submodules)]);
        repository.git(&["switch", "main"]);
        repository.commit(&[("main.tf", &module("git head"))]);

        let mut artifacts = oci::Registry::default();
        artifacts.add_module("acme/net", "latest", &package("oci latest"));
        let artifact = artifacts.add_module("acme/net", "v1", &package("oci v1"));
        let oci = artifacts.serve(Access::Token);
        let tagged = format!("git::{}/net.git//modules?ref=v1", git.url());
        let web = Server::https(move |request| web(request, &tagged));

        let write = |name: &str, text: String| fs::write(dir.path().join(name), text).unwrap();
        let (registry, artifacts) = (format!("127.0.0.1:{}", web.port()), oci.host());
        let login = format!("oci_credentials \"{artifacts}\" {{\nusername = \"user\"\npassword = \"hunter2\"\n}}");
        write("tofurc", format!("credentials \"{registry}\" {{ token = \"sesame\" }}\n{login}\n"));
        write("netrc", format!("machine {registry} login user password hunter2\n"));
        let shorthand = format!("[url \"{}/\"]\ninsteadOf = https://github.com/acme/\n", git.url());
        write("gitconfig", shorthand);
        // In the place of ssh: the last argument is the command for the server, with a path from its root.
        let serve = format!("git upload-pack '{}'/\"$(basename \"$last\" \\')\"", root.display());
        write("ssh", format!("#!/bin/sh\nfor last; do :; done\nexec {serve}\n"));
        fs::set_permissions(dir.path().join("ssh"), fs::Permissions::from_mode(0o755)).unwrap();
        Catalog { dir, repository, git, web, oci, commit, artifact }
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let file = |name: &str| self.dir.path().join(name).display().to_string();
        let authority = self.web.ca_file().display().to_string();
        vec![
            ("SSL_CERT_FILE", authority.clone()),
            ("GIT_SSL_CAINFO", authority),
            ("GIT_CONFIG_GLOBAL", file("gitconfig")),
            ("GIT_SSH_COMMAND", file("ssh")),
            ("TF_CLI_CONFIG_FILE", file("tofurc")),
            ("NETRC", file("netrc")),
        ]
    }

    /// The address of the registry's module. The name of a registry must have a dot in it.
    pub fn registered(&self) -> String {
        format!("127.0.0.1:{}/acme/net/aws", self.web.port())
    }

    /// Each is the name of a call, its source, its version or nothing, and what its output `name` must be.
    pub fn calls(&self) -> Vec<(&'static str, String, &'static str, &'static str)> {
        let (git, web, registered) = (format!("git::{}/net.git", self.git.url()), self.web.url(), self.registered());
        let (local, oci) = (self.repository.dir.display(), format!("oci://{}/acme/net", self.oci.host()));
        let checksum = oci::digest(&package("zip"));
        vec![
            ("newest", registered.clone(), "", "2.0.0"),
            ("constrained", registered.clone(), "~> 1.0", "1.10.0"),
            ("prerelease", registered.clone(), "3.0.0-rc1", "3.0.0-rc1"),
            ("registry_subdir", format!("{registered}//sub"), "< 2.0.0", "1.10.0 sub"),
            ("registry_git", format!("{registered}//inner"), "0.1.0", "in git tag"),
            ("head", git.clone(), "", "git head"),
            ("default_branch", format!("{git}?ref=main"), "", "git head"),
            ("branch", format!("{git}?ref=topic/x"), "", "git branch"),
            ("submodule", format!("{git}//vendor?ref=topic/x"), "", "vendored"),
            ("commit", format!("{git}?ref={}", &self.commit[..10]), "", "git first"),
            ("shallow", format!("{git}//mod*/inner?ref=v1&depth=1"), "", "in git tag"),
            ("github", "github.com/acme/net/modules/inner?ref=v1".into(), "", "in git tag"),
            ("ssh", "git::ssh://git@localhost:2222/net.git?ref=v1".into(), "", "git tag"),
            ("scp", "git@localhost:acme/net.git?ref=topic/x&depth=1".into(), "", "git branch"),
            ("git_file", format!("git::file://{local}?ref=v1"), "", "git tag"),
            ("folder", local.to_string(), "", "git head"),
            ("zip", format!("{web}/files/zip.zip?checksum={checksum}"), "", "zip"),
            ("named_format", format!("{web}/tarball//*?archive=tar.gz"), "", "tar"),
            ("basic", format!("https://user:hunter2@{}/private.zip", self.web.host()), "", "private"),
            ("netrc", format!("https://127.0.0.1:{}/private.zip", self.web.port()), "", "private"),
            ("header", format!("{web}/header"), "", "pointed sub"),
            ("meta", format!("{web}/meta"), "", "pointed"),
            ("oci", oci.clone(), "", "oci latest"),
            ("oci_tag", format!("{oci}//sub?tag=v1"), "", "oci v1 sub"),
            ("oci_digest", format!("{oci}?digest={}", self.artifact), "", "oci v1"),
        ]
    }

    /// Makes all the calls, with an output for each.
    pub fn configuration(&self) -> String {
        let call = |(name, source, version, _): (&str, String, &str, &str)| {
            let version = if version.is_empty() { String::new() } else { format!("version = \"{version}\"") };
            let output = format!("output \"{name}\" {{ value = module.{name}.name }}");
            format!("module \"{name}\" {{\nsource = \"{source}\"\n{version}\n}}\n{output}\n")
        };
        self.calls().into_iter().map(call).collect()
    }
}

/// A zip archive of a module with this name, and another in `sub`.
pub fn package(name: &str) -> Vec<u8> {
    zip(&[("main.tf", &module(name)), ("sub/main.tf", &module(&format!("{name} sub"))), (".hidden", "")])
}

fn web(request: &Request, tagged: &str) -> Reply {
    let files = format!("https://{}/files", request.header("host").unwrap());
    let is_asked = request.parameter("terraform-get").is_some();
    match request.path.as_str() {
        "/tarball" => Reply::ok(tar_gz(&[("net-1.0/main.tf", &module("tar"))])),
        "/private.zip" if request.header("authorization") == Some(LOGIN) => Reply::ok(package("private")),
        "/header" if is_asked => Reply::status(204).header("x-terraform-get", format!("{files}/pointed.zip//sub")),
        "/meta" if is_asked => Reply::ok(format!(
            "<html><head><meta name=\"terraform-get\" content=\"{files}/pointed.zip\"/></head></html>"
        )),
        path => match path.strip_prefix("/files/").and_then(|name| name.strip_suffix(".zip")) {
            Some(name) => Reply::ok(package(name)),
            None => registry(
                request,
                &[
                    ("0.1.0", tagged),
                    ("1.10.0", "../../../../../../files/1.10.0.zip"),
                    ("2.0.0", &format!("{files}/2.0.0.zip")),
                    ("1.9.0", "/files/1.9.0.zip"),
                    ("3.0.0-rc1", "/files/3.0.0-rc1.zip"),
                ],
            ),
        },
    }
}
