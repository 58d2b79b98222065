//! Customers whose amounts go up and down, under waiters, reloads and crashes.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::amounts::{Kind, MAX_COST, Model, Request};
use super::for_each_seed;
use crate::rig::*;

struct World {
    rig: Rig,
    model: Model,
    random: Rng,
    /// With their deadlines.
    waiting: BTreeMap<Ticket, (Request, u64)>,
    grants: usize,
}

#[test]
fn no_customer_passes_the_amount_in_force_and_none_is_held_for_nothing() {
    for_each_seed(|mut random| {
        let model = Model::random(&mut random);
        let rig = Rig::new(&model.config());
        let mut world = World {
            rig,
            model,
            random,
            waiting: BTreeMap::new(),
            grants: 0,
        };
        for _ in 0..30_000 {
            world.model.tick();
            world.rig.now.at = START + Duration::from_millis(world.model.now);
            if world
                .rig
                .ledger
                .next_wake()
                .is_some_and(|at| at <= world.rig.now.at)
            {
                world.take_answers();
            }
            if world.random.u8(0..60) == 0 {
                world.happen();
                world.take_answers();
            }
        }
        assert!(world.grants > 30, "{:?}", world.model);
    });
}

impl World {
    fn happen(&mut self) {
        let (now, user) = (self.model.now, self.random.usize(0..4));
        let (amount, length) = (
            self.model.random_amount(&mut self.random),
            self.random.u64(1..5_000),
        );
        let customer = &mut self.model.customers[user];
        let control = match self.random.u8(0..100) {
            0..3 => {
                customer.set_amount = Some((amount, now + length));
                set_limit("own", amount, Some(Duration::from_millis(length)))
            }
            3..5 => {
                customer.set_amount = Some((amount, u64::MAX));
                set_limit("own", amount, None)
            }
            5..8 => {
                customer.set_amount = None;
                Control::ClearLimit {
                    limit: "own".into(),
                }
            }
            8 => {
                customer.paused_until = now + length;
                Control::Pause(Some(Duration::from_millis(length)))
            }
            9 => {
                customer.paused_until = 0;
                Control::Resume
            }
            10 => {
                customer.reset();
                Control::Reset
            }
            11..13 => return self.reload(),
            13 => {
                self.waiting.clear();
                self.rig.crash();
                return;
            }
            14 => {
                self.rig.compact();
                return;
            }
            15..18 => return self.rig.sweep(),
            18..22 => {
                let position = self.random.usize(0..=self.waiting.len());
                if let Some(&ticket) = self.waiting.keys().nth(position) {
                    self.waiting.remove(&ticket);
                    assert!(self.rig.ledger.cancel(ticket, self.rig.now));
                }
                return;
            }
            _ => return self.call(user),
        };
        run_command(
            &mut self.rig.ledger,
            call().user(&user.to_string()),
            control,
            self.rig.now,
        );
    }

    fn reload(&mut self) {
        self.model.edit(&mut self.random);
        self.waiting
            .values()
            .for_each(|(request, _)| self.model.note_reload(*request));
        let mut reload = self.rig.begin_reload(&self.model.config());
        while !self.rig.ledger.reload(&mut reload, TINY, self.rig.now) {}
    }

    fn call(&mut self, user: usize) {
        let random = &mut self.random;
        let request = Request {
            user,
            is_pro: if self.model.kind == Kind::Bucket {
                Model::is_pro(user)
            } else {
                random.bool()
            },
            cost: random.u64(1..=MAX_COST),
            has_priority: random.u8(0..4) == 0,
        };
        let plan = if request.is_pro { "pro-2" } else { "free" };
        let call = Call {
            defer: random.u8(0..4) == 0,
            ..tokens(request.cost)
        };
        let call = (call.user(&user.to_string()).label("plan", plan))
            .priority(request.has_priority.into())
            .wait_s(random.u64(0..2) * random.u64(0..8));
        let deadline = self.model.now + call.max_wait.as_millis() as u64;
        if self.model.can_ever_fit(request) {
            self.model.note_call(request);
        }
        match self.rig.ledger.acquire(call, self.rig.now) {
            Ok(Outcome::Waiting(ticket)) => _ = self.waiting.insert(ticket, (request, deadline)),
            Ok(Outcome::Decided(Decision::Denied(_)))
                if self.waiting.is_empty() && self.model.kind != Kind::Bucket =>
            {
                assert!(
                    !self.model.admits(request),
                    "{request:?} had room in {:?}",
                    self.model
                );
            }
            Ok(Outcome::Decided(decision)) => self.judge(request, Ok(decision)),
            Err(error) => self.judge(request, Err(error)),
        }
    }

    fn judge(&mut self, request: Request, answer: Answer) {
        let model = &mut self.model;
        match answer {
            Ok(Decision::Granted(grant)) => {
                assert!(model.admits(request), "{request:?} passed {model:?}");
                assert_eq!(model.grant(request), grant.would_deny == ["trial"]);
                self.grants += 1;
            }
            Ok(Decision::Denied(_)) => {}
            Err(error) => assert!(!model.can_ever_fit(request), "{error}"),
        }
    }

    fn take_answers(&mut self) {
        while !self.rig.ledger.advance(TINY, self.rig.now) {}
        for (ticket, answer) in self.rig.ledger.take_answers() {
            let (request, _) = self.waiting.remove(&ticket).expect("an answer for nobody");
            self.judge(request, answer);
        }
        self.rig.commit();
        let (model, waiters) = (&self.model, || self.waiting.values());
        assert!(
            waiters().all(|(_, deadline)| *deadline > model.now),
            "a waiter is overdue"
        );
        // The model's buckets may be fuller than they have to be.
        let is_stuck =
            model.kind != Kind::Bucket && waiters().all(|(request, _)| model.admits(*request));
        assert!(
            self.waiting.is_empty() || !is_stuck,
            "{:?} wait for nothing: {model:?}",
            self.waiting
        );
    }
}
