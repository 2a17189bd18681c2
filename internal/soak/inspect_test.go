//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/claim"
)

// sighting is a field as Redis showed it.
type sighting struct {
	exists  bool
	text    string
	expires int64
}

// inspect notes what has become of a field's present version. then joins the reading transaction.
func (p *producer) inspect(ctx context.Context, field string, then func(redis.Pipeliner)) error {
	v, written := p.versions[field]
	if !written {
		v.nature = deleted
	}
	seen := note{Kind: saw, place: place{p.name, field}, Rev: v.rev, After: len(p.journal.all())}
	if p.marks == claim.MarksSidecar && written {
		info, err := p.client.Show(ctx, p.name, field)
		if err != nil && !errors.Is(err, claim.ErrNotFound) {
			return err
		}
		seen.Result = string(info.Result)
	}
	s, err := p.read(ctx, field, then)
	if err != nil {
		return err
	}

	if promise, damage := p.compare(v, s); promise != 0 {
		text := fmt.Sprintf("%s: wrote %.400q, found %.400q", damage, v.text(), s.text)
		p.journal.add(note{Kind: damaged, place: seen.place, Rev: v.rev, Promise: promise, Text: text})
		return nil
	}
	if p.takesMarks(v) {
		marked, _ := v.withMarksOf(s.text)
		_, seen.Result, _ = strings.Cut(marked.result, ":")
		seen.Text = marked.lock
	}
	if seen.Result = strings.Trim(seen.Result, `"`); written {
		p.journal.add(seen)
	}
	return nil
}

func (p *producer) read(ctx context.Context, field string, then func(redis.Pipeliner)) (s sighting, err error) {
	tx := p.rdb.TxPipeline()
	value := tx.HMGet(ctx, p.name, field)
	var expiry *redis.IntSliceCmd
	if p.fieldTTLs {
		expiry = tx.HPExpireTime(ctx, p.name, field)
	}
	then(tx)
	if _, err := tx.Exec(ctx); err != nil {
		return s, err
	}
	if s.text, s.exists = value.Val()[0].(string); s.exists && p.fieldTTLs {
		s.expires = max(expiry.Val()[0], 0)
	}
	return s, nil
}

func (p *producer) takesMarks(v version) bool {
	return p.marks == claim.MarksInline && v.nature == workable
}

// compare returns the promise that a sighting breaks and how, or 0.
func (p *producer) compare(v version, s sighting) (promise int, damage string) {
	_, intact := v.withMarksOf(s.text)
	tag := revAndFate.FindStringSubmatch(s.text)
	switch {
	case v.nature == deleted && s.exists:
		return producersWin, "a deleted entry is back"
	case v.nature == deleted:
		return 0, ""
	case !s.exists:
		return producersWin, "the entry is gone"
	case tag != nil && tag[1] != strconv.FormatInt(v.rev, 10):
		return producersWin, "another version is back"
	case v.nature != workable && s.text != v.text():
		return producersWin, "junk or a producer's result was written to"
	case p.takesMarks(v) && !intact, !p.takesMarks(v) && s.text != v.text():
		return bytesStay, "bytes outside the marks have changed"
	case s.expires != v.expires:
		return bytesStay, fmt.Sprintf("the field's expiry went from %d to %d", v.expires, s.expires)
	}
	return 0, ""
}

// inspectAll notes the last version of every field, and the state in which it has ended.
func (p *producer) inspectAll(ctx context.Context) error {
	for field := range p.versions {
		if err := p.inspect(ctx, field, func(redis.Pipeliner) {}); err != nil {
			return err
		}
	}
	for info, err := range p.client.List(ctx, p.name, claim.ListOptions{}) {
		if err != nil {
			return err
		}
		p.journal.add(note{Kind: ended, place: place{p.name, info.Field}, Rev: p.versions[info.Field].rev, State: info.State, Text: info.Error})
	}
	return nil
}
