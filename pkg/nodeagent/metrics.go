package nodeagent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	applies  *prometheus.CounterVec
	duration prometheus.Histogram
	reboots  prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		applies: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_agent_applies_total", Help: "Changes, restores and repairs of VFs, by result.",
		}, []string{"kind", "result"}),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_agent_apply_duration_seconds", Help: "Time spent changing the host, rollback included.",
			Buckets: prometheus.ExponentialBuckets(0.1, 2, 12),
		}),
		reboots: factory.NewCounter(prometheus.CounterOpts{Name: "sluice_agent_reboots_total", Help: "Reboots started."}),
	}
}
