// Package pace holds the work that a recorder does unasked to one CPU budget.
package pace

import (
	"sync"
	"time"
)

// DefaultShare is the part of one core that a recorder may use by default.
const DefaultShare = 0.03

// Back-offs share one account, whose credit pays for a burst of their work.
const (
	backoffWeight = 1
	backoffCredit = 200 * time.Millisecond
)

// Budget is a token bucket of CPU time that is divided among accounts. Its income goes to those
// that are not full, by their weights. So no kind of work starves another, and together they
// never take more than the share. It is safe for concurrent use.
type Budget struct {
	share    float64
	clock    func() time.Duration
	backoffs *Account

	mutex    sync.Mutex
	paidAt   time.Duration
	accounts []*Account
}

// NewBudget returns a budget of a part of one core. clock gives the time since any fixed moment.
func NewBudget(share float64, clock func() time.Duration) *Budget {
	b := &Budget{share: share, clock: clock, paidAt: clock()}
	b.backoffs = b.Account(backoffWeight, backoffCredit, backoffCredit)
	return b
}

// Account is the credit of one kind of work. It may run into debt.
type Account struct {
	budget        *Budget
	weight        float64
	credit, limit time.Duration
	// largest is the highest cost that was asked for. The account can save that much above its limit.
	largest time.Duration
}

// Account opens an account with a first credit. An idle one saves up to limit.
func (b *Budget) Account(weight float64, credit, limit time.Duration) *Account {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.payIncome()
	a := &Account{budget: b, weight: weight, credit: credit, limit: limit}
	b.accounts = append(b.accounts, a)
	return a
}

func (a *Account) room() time.Duration { return max(0, a.limit+a.largest-a.credit) }

// payIncome divides what has been earned since the last call. What a full account cannot take
// goes to the others.
func (b *Budget) payIncome() {
	now := b.clock()
	income := time.Duration(float64(now-b.paidAt) * b.share)
	b.paidAt = now
	for range b.accounts {
		var weights float64
		for _, a := range b.accounts {
			if a.room() > 0 {
				weights += a.weight
			}
		}
		if weights == 0 {
			return
		}
		perWeight := float64(income) / weights
		for _, a := range b.accounts {
			part := min(a.room(), time.Duration(perWeight*a.weight))
			a.credit += part
			income -= part
		}
	}
}

// Credit returns the CPU time that the account holds now.
func (a *Account) Credit() time.Duration {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.budget.payIncome()
	return a.credit
}

// Spend takes the cost of work that is done.
func (a *Account) Spend(cost time.Duration) {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.budget.payIncome()
	a.credit -= cost
}

// Reserve takes the expected cost of some work beforehand, if the credit covers it. settle then
// replaces that with the measured cost.
func (a *Account) Reserve(expected time.Duration) (settle func(actual time.Duration), ok bool) {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.largest = max(a.largest, expected)
	a.budget.payIncome()
	if expected > a.credit {
		return nil, false
	}
	a.credit -= expected
	return func(actual time.Duration) { a.Spend(actual - expected) }, true
}
