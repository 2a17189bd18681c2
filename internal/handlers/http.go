package handlers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// longestErrorBody is how much of a failure's body is read, so that its connection can be used again.
	longestErrorBody = 64 << 10
	// longestExcerpt is how much of that goes into the error.
	longestExcerpt = 1 << 10
)

// HTTPConfig is the settings of [NewHTTP].
type HTTPConfig struct {
	Endpoint *Endpoint
	Output   Output
	MaxSize  int
	Workers  int
	// Backoff is the wait after a 429 that names none.
	Backoff time.Duration
}

// HTTP posts each entry to a service.
type HTTP struct {
	config HTTPConfig
	// An http.Client would add only what we do not want: redirects, and the URL in its errors.
	transport *http.Transport
}

// NewHTTP makes a handler that keeps a connection for each worker.
func NewHTTP(config HTTPConfig) *HTTP {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = config.Workers, config.Workers, config.Workers
	transport.MaxResponseHeaderBytes = 1 << 20
	return &HTTP{config, transport}
}

// Close closes the connections.
func (h *HTTP) Close() { h.transport.CloseIdleConnections() }

// Handle is a claim.Handler.
func (h *HTTP) Handle(ctx context.Context, e model.Entry) (claim.Result, error) {
	request, err := h.request(ctx, e)
	if err != nil {
		return claim.Result{}, err
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return claim.Result{}, h.broken(ctx, "no response", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return claim.Result{}, h.failure(response)
	}

	limit := h.config.MaxSize + store.MarksRoom
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	switch {
	case err != nil:
		return claim.Result{}, h.broken(ctx, "an incomplete response", err)
	case len(body) > limit:
		return claim.Result{}, claim.Permanent(fmt.Errorf("the response is over the limit of %d bytes; send less, or raise --max-size", h.config.MaxSize))
	}
	return h.config.Output.fromBytes(body)
}

func (h *HTTP) request(ctx context.Context, e model.Entry) (*http.Request, error) {
	endpoint := h.config.Endpoint
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(e.Value))
	if err != nil {
		return nil, err
	}
	r.URL, r.Host, r.Header = endpoint.url, endpoint.header.Get("Host"), endpoint.header.Clone()
	contentType := "application/json"
	if asJSON(e.Value) == nil {
		contentType = "application/octet-stream"
	}
	r.Header.Set("Content-Type", cmp.Or(r.Header.Get("Content-Type"), contentType))
	r.Header.Set("User-Agent", cmp.Or(r.Header.Get("User-Agent"), "hashclaim"))
	r.Header.Set("Hashclaim-Hash", percentEncode(e.Hash))
	r.Header.Set("Hashclaim-Field", percentEncode(e.Field))
	r.Header.Set("Hashclaim-Attempt", strconv.Itoa(e.Attempt))
	r.Header.Set("Hashclaim-Fence", strconv.FormatInt(e.Fence, 10))
	r.Header.Set("Idempotency-Key", e.IdempotencyKey)
	return r, nil
}

// percentEncode leaves neither a space nor a plus, so that decoders of paths and of forms agree.
func percentEncode(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// broken is the error for an exchange that did not finish. The cause may quote what the server sent.
func (h *HTTP) broken(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s from %s: %w", what, h.config.Endpoint.url.Host, context.Cause(ctx))
	}
	return fmt.Errorf("%s from %s: %s", what, h.config.Endpoint.url.Host, h.excerpt(err.Error()))
}

// excerpt hides credentials before it cuts, or half of one could stay.
func (h *HTTP) excerpt(text string) string {
	text = strings.TrimSpace(h.config.Endpoint.secrets.Replace(text))
	if len(text) > longestExcerpt {
		return strings.ToValidUTF8(text[:longestExcerpt], "") + " [...]"
	}
	return text
}

func (h *HTTP) failure(response *http.Response) error {
	code := response.StatusCode
	message := strings.TrimSpace(fmt.Sprint("HTTP ", code, " ", http.StatusText(code)))
	var body []byte
	if code >= http.StatusOK { // The body of a 101 is the connection itself, which no timeout ends.
		body, _ = io.ReadAll(io.LimitReader(response.Body, longestErrorBody)) // The status is the news.
	}
	if code/100 == 3 {
		message += ": redirects are not followed; give --http the final URL"
	} else if excerpt := h.excerpt(string(body)); excerpt != "" {
		message += ": " + excerpt
	}
	err := errors.New(message)

	switch code {
	case http.StatusBadRequest, http.StatusConflict, http.StatusGone, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return claim.Permanent(err)
	}
	if seconds, asked := retryAfter(response.Header); asked {
		return later(seconds, err)
	}
	if code == http.StatusTooManyRequests {
		return later(backoff.Policy{First: h.config.Backoff, Max: longestWait}.Delay(1).Seconds(), err)
	}
	return err
}

// retryAfter measures a date against the server's own clock, if it tells the time.
func retryAfter(header http.Header) (seconds float64, asked bool) {
	value := header.Get("Retry-After")
	when, err := http.ParseTime(value)
	if err != nil {
		seconds, asked = parseSeconds(value)
		return seconds, asked && seconds >= 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return when.Sub(now).Seconds(), true
}
