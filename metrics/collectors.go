package metrics

import "github.com/prometheus/client_golang/prometheus"

const namespace = "hashclaim"

var (
	// workBuckets reach the default timeout of a handler.
	workBuckets = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
	// callBuckets reach go-redis's default read timeout.
	callBuckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .1, .25, 1, 5}
)

// collectors is several vectors that are registered as one.
type collectors []prometheus.Collector

// Describe implements [prometheus.Collector].
func (cs *collectors) Describe(out chan<- *prometheus.Desc) {
	for _, c := range *cs {
		c.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (cs *collectors) Collect(out chan<- prometheus.Metric) {
	for _, c := range *cs {
		c.Collect(out)
	}
}

func (cs *collectors) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	*cs = append(*cs, vec)
	return vec
}

func (cs *collectors) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	*cs = append(*cs, vec)
	return vec
}

func (cs *collectors) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	*cs = append(*cs, vec)
	return vec
}
