package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Offer asks for an entry that the replica has found pending.
type Offer struct {
	Entry *Entry
	// Head and Tail are the marked value, around the digits of its time, which counts Tick ms.
	Head, Tail string
	Tick       int64
	// History and Alone go into the claim's record.
	History History
	Alone   bool
}

// Plain tells the script which entries it may claim without asking, and how to mark them.
type Plain struct {
	Longest    int
	ResultName string
	Watched    []string
	Opening    string
}

// ClaimRequest says where one claim call looks. See lua/claim.lua.
type ClaimRequest struct {
	Want   int
	Offers []Offer
	Look   []string
	Fresh  []Pair // those of a page that the replica has found plain
	Plain  Plain

	DueLimit      int
	TakeoversOnly bool // of what is due, take only the entries of expired leases

	Poll         bool // read the hash even if there is no room, and whole if it is small
	Page         bool // fill what room is left from the backlog
	ShortestPage int
	EndBacklog   bool

	// Set by the first try, and kept by the later ones.
	sequence  int64
	firstSent time.Time
}

// How a claim call read the hash, if it did.
const (
	ReadAll   = "all"
	ReadPage  = "page"
	ReadLarge = "large" // not at all: it is too large to read whole, and has no backlog
)

// ClaimReply is what one claim call got and saw.
type ClaimReply struct {
	Now      int64
	Length   int64 // of the hash
	Repeated bool  // the call had run before, and Claimed has the values as they are now

	Lease     string
	Sent      time.Time // on the replica's clock, no later than the lease began
	ClaimedAt int64
	Fence     int64
	Claimed   []Entry // an offer's value is left out

	// Fresh answers as many of the request's as there was room for, with OK or Refused. With sidecar
	// marks, FreshValues is what the claimed ones held just after the claim, or "" if they were gone.
	Fresh       []Code
	FreshValues []string

	Referred []Entry
	Due      int // how many of the first Referred may be in the due set

	Read    string
	Scanned int // entries read from the hash
	Found   int // those of them that were claimed

	RateWait time.Duration // until the rate allows another claim
	Full     bool          // as many entries are held as may be

	Paused  bool
	Backlog bool
	Untidy  bool  // Tidy may find something to do
	NextDue int64 // -1 if nothing will come due
}

var claimScript = call.Load("claim")

// Claim makes one claim call. After an error the call may have run all the same: send the same
// request again, and before any other, to learn what it claimed.
func (h *Hash) Claim(ctx context.Context, q *ClaimRequest) (ClaimReply, error) {
	c := ClaimReply{Sent: time.Now()}
	if q.sequence == 0 {
		q.sequence, q.firstSent = sequence.Add(1), c.Sent
	}
	c.Lease = h.options.Caller + "." + strconv.FormatInt(q.sequence, 10)

	keys := h.claimKeys
	if len(q.Offers) > 0 && q.Offers[0].Alone {
		keys = keys[:min(len(keys), quietKey)]
	}
	err := h.run(ctx, claimScript, keys, h.claimArgs(q, c.Lease), func(r *call.Reply) {
		c.Now, c.Length, c.Repeated, c.ClaimedAt = r.Int(), r.Int(), r.Flag(), r.Int()
		c.Fence, _ = strconv.ParseInt(r.Text(), 10, 64) // The script wrote it with %d.
		c.Paused, c.Backlog, c.Untidy, c.NextDue = r.Flag(), r.Flag(), r.Flag(), r.Int()
		c.Read, c.Scanned, c.Found, c.Due = r.Text(), int(r.Int()), int(r.Int()), int(r.Int())
		c.RateWait, c.Full, c.Fresh = time.Duration(r.Int())*time.Microsecond, r.Flag(), []Code(r.Text())
		claimed := r.List()
		c.Claimed = make([]Entry, claimed.Len()/2)
		for i := range c.Claimed {
			c.Claimed[i].Field, c.Claimed[i].Value = claimed.Text(), readValue(claimed)
		}
		c.Referred = readEntries(r.List())
		c.Due = min(c.Due, len(c.Referred))
	})
	for _, entries := range [...][]Entry{c.Claimed, c.Referred} {
		noteSizes(h, entries, func(e *Entry) int { return e.Value.Size })
	}
	if c.Repeated {
		c.Sent = q.firstSent
	}
	if err == nil && h.isSidecar() {
		fields := make([]string, 0, len(c.Fresh))
		for i, code := range c.Fresh {
			if code == OK {
				fields = append(fields, q.Fresh[i].Field)
			}
		}
		c.FreshValues, err = h.readPlainly(ctx, h.Name, fields)
	}
	return c, err
}

func (h *Hash) claimArgs(q *ClaimRequest, lease string) call.Args {
	interval := 0.0 // in µs
	if h.options.Rate > 0 {
		interval = 1e6 / h.options.Rate
	}
	args := append(h.args(48+len(q.Look)+2*len(q.Fresh)+7*len(q.Offers)),
		q.sequence, h.receiptLife(), interval, h.options.MaxActive,
		lease, h.options.Lease.Milliseconds(), h.options.MaxSize, h.options.OnChange, q.Want,
		q.DueLimit, q.TakeoversOnly,
		q.Poll, q.Page, q.ShortestPage, q.EndBacklog,
		h.longest.Load(),
		h.encode(h.ClaimRecord(lease, History{Attempts: 1}, false)), q.Plain.Opening,
		q.Plain.Longest, q.Plain.ResultName,
	).List(q.Plain.Watched).List(q.Look)
	args = h.appendFresh(args, q.Fresh)
	for _, o := range q.Offers {
		record := h.ClaimRecord(lease, o.History, o.Alone)
		args = append(args, o.Entry.Field, o.Entry.rawRecord, o.Entry.Value.Text, o.Head, o.Tail, o.Tick, h.encode(record))
	}
	return args
}

func (h *Hash) appendFresh(args call.Args, fresh []Pair) call.Args {
	args = append(args, len(fresh))
	for i := range fresh {
		args = append(args, fresh[i].Field)
	}
	if h.isSidecar() {
		return append(args, 0)
	}
	args = append(args, len(fresh))
	for i := range fresh {
		args = append(args, strings.TrimSuffix(fresh[i].Text, "}"))
	}
	return args
}

// ClaimRecord is the record of an entry held under one of this replica's leases.
func (h *Hash) ClaimRecord(lease string, history History, alone bool) Record {
	return Record{State: RecordClaimed, Lease: lease, LeaseMS: h.options.Lease.Milliseconds(), Alone: alone, History: history}
}

// Ending is what stands in place of a plain entry's closing brace once it is claimed at this time.
func (p Plain) Ending(claimedAt int64) string {
	return p.Opening + strconv.FormatInt(claimedAt/1000, 10) + "}"
}
