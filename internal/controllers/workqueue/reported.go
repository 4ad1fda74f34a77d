package workqueue

import "errors"

// Reported marks a sync's error as one that users can read in a status or an Event, such as a quota's refusal of a Pod.
// Its key backs off like any other. But that is a state in which a cluster can rest, so it is not logged, and Settle does not fail on it.
func Reported(err error) error {
	if err == nil {
		return nil
	}
	return reportedError{err}
}

type reportedError struct{ error }

func (e reportedError) Unwrap() error { return e.error }

func isReported(err error) bool {
	_, reported := errors.AsType[reportedError](err)
	return reported
}
