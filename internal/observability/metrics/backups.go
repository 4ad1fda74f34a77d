package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func backupFamilies(state func() (lastSuccess time.Time, failures int64)) []prometheus.Collector {
	if state == nil {
		return nil
	}
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "keelson_backup_last_success_timestamp_seconds", Help: "When the newest scheduled backup was taken, or 0 if there is none.",
		}, func() float64 {
			last, _ := state()
			return float64(last.UnixMilli()) / 1e3
		}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "keelson_backup_failures_total", Help: "The scheduled backups that have failed.",
		}, func() float64 {
			_, failures := state()
			return float64(failures)
		}),
	}
}
