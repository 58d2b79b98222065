//! Which accounts are linked by pools. Only the waiters of one group can hold each other up.
//!
//! It is a union-find. Groups never part again, which costs nothing but a shared queue.

/// The id of one of its accounts.
pub(crate) type GroupId = usize;

#[derive(Default)]
pub(crate) struct Groups {
    parents: Vec<usize>,
    sizes: Vec<usize>,
    /// How many accounts in each have `fair_by`.
    fair: Vec<usize>,
}

impl Groups {
    /// The next account, in a group of its own.
    pub(crate) fn add(&mut self) {
        self.parents.push(self.parents.len());
        self.sizes.push(1);
        self.fair.push(0);
    }

    pub(crate) fn is_fair(&self, group: GroupId) -> bool {
        self.fair[group] > 0
    }

    pub(crate) fn change_fairness(&mut self, account: usize, was_fair: bool, is_fair: bool) {
        let group = self.of(account);
        self.fair[group] = self.fair[group] + usize::from(is_fair) - usize::from(was_fair);
    }

    pub(crate) fn of(&self, mut account: usize) -> GroupId {
        while self.parents[account] != account {
            account = self.parents[account];
        }
        account
    }

    /// Gives the group that became part of the other, if they were apart.
    pub(crate) fn join(&mut self, one: usize, other: usize) -> Option<GroupId> {
        let mut groups = [self.of(one), self.of(other)];
        groups.sort_by_key(|group| self.sizes[*group]);
        let [smaller, larger] = groups;
        (smaller != larger).then(|| {
            self.parents[smaller] = larger;
            self.sizes[larger] += self.sizes[smaller];
            self.fair[larger] += self.fair[smaller];
            smaller
        })
    }
}
