//! What each customer is allowed at each moment. It shares no code with the ledger.

use fastrand::Rng;

pub const MAX_COST: u64 = 5;
/// Of the limit that all share, and of the one that is not enforced.
const SHARED: (u64, u64) = (60, 2_000);
const TRIAL: (u64, u64) = (12, 3_000);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sliding,
    Bucket,
    Calendar,
    InFlight,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub user: usize,
    pub is_pro: bool,
    pub cost: u64,
    pub has_priority: bool,
}

#[derive(Debug, Default)]
pub struct Customer {
    /// With its end.
    pub set_amount: Option<(u64, u64)>,
    pub paused_until: u64,
    /// Times and costs.
    grants: Vec<(u64, u64)>,
    /// What is missing from its bucket, in units times the window.
    missing: u64,
    /// A bucket may go on refilling at the rate that its latest call had.
    latest_amount: u64,
}

#[derive(Debug)]
pub struct Model {
    pub kind: Kind,
    window: u64,
    /// For the free plan, and for pro.
    amounts: [u64; 2],
    reserve_percent: u64,
    is_fair: bool,
    pub customers: [Customer; 4],
    all_grants: Vec<(u64, u64)>,
    pub now: u64,
}

impl Customer {
    pub fn reset(&mut self) {
        (self.grants, self.missing) = (Vec::new(), 0);
    }
}

impl Model {
    pub fn random(random: &mut Rng) -> Self {
        let kind =
            [Kind::Sliding, Kind::Bucket, Kind::Calendar, Kind::InFlight][random.usize(0..4)];
        let mut model = Self {
            kind,
            window: if kind == Kind::Calendar {
                5_000
            } else {
                random.u64(1_000..4_000)
            },
            amounts: [0; 2],
            reserve_percent: 0,
            is_fair: false,
            customers: Default::default(),
            all_grants: Vec::new(),
            now: 0,
        };
        model.edit(random);
        model
    }

    pub fn edit(&mut self, random: &mut Rng) {
        self.amounts = [(); 2].map(|()| self.random_amount(random));
        (self.reserve_percent, self.is_fair) = (random.u64(0..2) * 30, random.bool());
    }

    pub fn random_amount(&self, random: &mut Rng) -> u64 {
        if self.kind == Kind::InFlight {
            random.u64(1..8)
        } else {
            random.u64(3..30)
        }
    }

    pub fn config(&self) -> String {
        let Self {
            window,
            reserve_percent,
            ..
        } = self;
        let [free, pro] = self.amounts.map(|amount| match self.kind {
            Kind::InFlight => format!("in_flight = {amount}"),
            _ => format!("rate = '{amount}/{window}ms'"),
        });
        let rule = match self.kind {
            Kind::InFlight => format!("lease = '{window}ms'"),
            kind => format!("kind = '{kind:?}', unit = 'tokens'").to_lowercase(),
        };
        let fair_by = if self.is_fair { "fair_by = 'user'" } else { "" };
        format!(
            "[providers.api]
             margin = '0s'
             labels = {{ plan = ['free', 'pro-*'] }}
             {fair_by}
             limits = [
               {{ name = 'own', {free}, {rule}, per = ['user'], reserve = '{reserve_percent}%', overrides = [{{ match = {{ plan = 'pro-*' }}, {pro} }}] }},
               {{ name = 'shared', rate = '{}/{}ms', unit = 'tokens' }},
               {{ name = 'trial', rate = '{}/{}ms', unit = 'tokens', per = ['user'], enforce = false }},
             ]",
            SHARED.0, SHARED.1, TRIAL.0, TRIAL.1
        )
    }

    /// With a bucket, a customer keeps its plan, so that its refill is known.
    pub fn is_pro(user: usize) -> bool {
        user % 2 == 1
    }

    pub fn tick(&mut self) {
        for (user, it) in self.customers.iter_mut().enumerate() {
            let own = it
                .latest_amount
                .max(self.amounts[usize::from(Self::is_pro(user))]);
            it.missing = it
                .missing
                .saturating_sub(it.set_amount.map_or(own, |(amount, _)| amount));
            it.set_amount.take_if(|(_, end)| *end <= self.now + 1);
        }
        self.now += 1;
    }

    pub fn note_call(&mut self, request: Request) {
        self.customers[request.user].latest_amount = self.amounts[usize::from(request.is_pro)];
    }

    /// A waiter asks again after a reload.
    pub fn note_reload(&mut self, request: Request) {
        let latest = &mut self.customers[request.user].latest_amount;
        *latest = self.amounts[usize::from(request.is_pro)].max(*latest);
    }

    fn capacity(&self, request: Request) -> u64 {
        let set_amount = self.customers[request.user].set_amount;
        let amount = set_amount.map_or(self.amounts[usize::from(request.is_pro)], |(amount, _)| {
            amount
        });
        amount - u64::from(!request.has_priority) * amount * self.reserve_percent / 100
    }

    pub fn can_ever_fit(&self, request: Request) -> bool {
        self.kind == Kind::InFlight || request.cost <= self.capacity(request)
    }

    pub fn admits(&self, request: Request) -> bool {
        let (customer, capacity, cost) = (
            &self.customers[request.user],
            self.capacity(request),
            request.cost,
        );
        let has_room = match self.kind {
            Kind::Sliding => self.used(&customer.grants, self.window) + cost <= capacity,
            Kind::Calendar => {
                self.used(&customer.grants, self.now % self.window + 1) + cost <= capacity
            }
            Kind::Bucket => customer.missing + cost * self.window <= capacity * self.window,
            Kind::InFlight => {
                let running = customer
                    .grants
                    .iter()
                    .filter(|(at, _)| at + self.window > self.now);
                (running.count() as u64) < capacity
            }
        };
        has_room
            && customer.paused_until <= self.now
            && self.used(&self.all_grants, SHARED.1) + cost <= SHARED.0
    }

    /// Says whether the limit on trial would have denied it.
    pub fn grant(&mut self, request: Request) -> bool {
        let (grant, customer) = ((self.now, request.cost), &mut self.customers[request.user]);
        customer.grants.push(grant);
        customer.missing += request.cost * self.window;
        self.all_grants.push(grant);
        self.used(&self.customers[request.user].grants, TRIAL.1) > TRIAL.0
    }

    fn used(&self, grants: &[(u64, u64)], window: u64) -> u64 {
        let recent = grants.iter().filter(|(at, _)| at + window > self.now);
        recent.map(|(_, cost)| cost).sum()
    }
}
