//! Pull requests and backlogs, on the real Gitea and on a stand-in for GitHub.

mod backlog;
mod levels;

use fleet_testkit::forge::{Ambush, Forge, Pull};
use fleet_testkit::{Host, Inbox, Machine, Network, eventually};

use crate::support::{Checkout, FLEET, Operator, add_script_role, listener, text};

/// A fleet of one machine that is logged in to a forge, and a checkout whose `origin` is there.
struct Scene<F> {
    home: Machine,
    checkout: Checkout,
    forge: F,
    ambush: Ambush,
    inbox: Inbox,
}

impl<F: Forge> Scene<F> {
    fn at(level: &str, start: fn(&Host) -> F) -> Self {
        let host = Network::new(1).host(0);
        let (mut home, forge) = (Machine::new(FLEET, Some(host.clone())), start(&host));
        home.configure("poll_forges_every = '1s'");
        home.found(&["--name", "home", "--slots", "2"]);
        for role in ["planner", "implementer", "reviewer"] {
            add_script_role(&home, role, &format!("ROLE={role}\n{}", include_str!("forges/crew.sh")));
        }

        let (ambush, inbox) = (Ambush::before(&host, forge.port()), Inbox::serve(listener(Some(host))));
        let scene = Self { checkout: Checkout::new(&home, &[]), home, forge, ambush, inbox };
        scene.git(&["push", &scene.forge.writers_url(), "main"]);
        // This waits until the forge has got to that push.
        assert_eq!(scene.forge.pulls(), []);
        scene.git(&["remote", "add", "origin", &format!("{}/acme/app.git", scene.site())]);
        scene.home.run(&["notify", "add", "webhook", &scene.inbox.url("/")]);
        assert_eq!(scene.log_in(scene.forge.token()), "");
        scene.home.run(&["repo", "add", "app", "--autonomy", level, "--check", "test -e README"]);
        scene
    }

    fn site(&self) -> String {
        format!("http://127.0.0.1:{}", self.ambush.port())
    }

    /// Returns the refusal, if there is one.
    fn log_in(&self, token: &str) -> String {
        let outcome = self
            .home
            .given(&format!("{token}\n"), &["forge", "login", &self.site(), "--kind", self.forge.kind()]);
        if outcome.code == 0 { String::new() } else { outcome.stderr }
    }

    #[track_caller]
    fn git(&self, arguments: &[&str]) -> String {
        self.checkout.git(&self.home, arguments)
    }

    /// Has a script write a file of that name, and returns its task's state.
    fn write(&self, name: &str, options: &[&str]) -> String {
        let script = format!("ls >{name}; fleet agent done 'Add {name}'");
        text(&self.home.work(&script, &[&["--name", name], options].concat())["state"]).into()
    }

    fn branches(&self) -> Vec<String> {
        let listing = self.git(&["ls-remote", "--heads", "--tags", &self.forge.writers_url()]);
        listing.lines().filter_map(|line| Some(line.split_once("refs/heads/")?.1.into())).collect()
    }

    /// Runs git with the tip of the forge's branch as `FETCH_HEAD`.
    fn look_at(&self, branch: &str, arguments: &[&str]) -> String {
        self.git(&["fetch", &self.forge.writers_url(), branch]);
        self.git(arguments)
    }

    fn files(&self, branch: &str) -> String {
        self.look_at(branch, &["ls-tree", "-r", "--name-only", "FETCH_HEAD"]).replace('\n', " ")
    }

    /// Waits until the task's pull request is in that state, and returns it as the forge has it.
    #[track_caller]
    fn pull(&self, task: &str, state: &str) -> Pull {
        let shown = eventually(&format!("the pull request of {task} to be {state}"), || {
            Some(self.home.show(task)["pull"].take())
                .filter(|pull| pull["state"] == state && pull["url"].is_string())
        });
        self.forge
            .pulls()
            .into_iter()
            .find(|pull| shown["number"] == pull.number)
            .expect("the forge lacks it")
    }

    #[track_caller]
    fn trouble(&self, words: &str) -> String {
        eventually(&format!("the status to say {words:?}"), || {
            Some(self.home.run(&["status"])).filter(|it| it.contains(words))
        })
    }
}
