//! Paths as text with `/` separators.

/// The shortest spelling of a path, found without looking at the disk.
pub fn clean(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut kept: Vec<&str> = Vec::new();
    for part in parts(path) {
        match (part, kept.last()) {
            ("..", None) if absolute => {}
            ("..", Some(&last)) if last != ".." => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    match (absolute, kept.is_empty()) {
        (true, _) => format!("/{}", kept.join("/")),
        (false, true) => ".".into(),
        (false, false) => kept.join("/"),
    }
}

pub fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

pub fn join(directory: &str, path: &str) -> String {
    if directory.is_empty() { clean(&format!("./{path}")) } else { clean(&format!("{directory}/{path}")) }
}

/// The way from `base` to `target`. Both are clean, and both absolute or both relative.
pub fn relative(base: &str, target: &str) -> String {
    let shared = parts(base).zip(parts(target)).take_while(|(a, b)| a == b).count();
    let steps: Vec<&str> = parts(base).skip(shared).map(|_| "..").chain(parts(target).skip(shared)).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}
