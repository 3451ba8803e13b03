package proxy

import "net/http"

// Retry says when a request is tried again. It never is once a byte of the
// response has been sent, or if its body is over 1 MiB.
type Retry struct {
	// Attempts counts the tries after the first.
	Attempts int
	On       Conditions
}

// Conditions is a set of faults.
type Conditions uint16

const (
	connectFailure Conditions = 1 << iota
	refusedStream
	reset
	serverError
	gatewayError
	serviceUnavailable
	conflict
	grpcCancelled
	grpcDeadlineExceeded
	grpcResourceExhausted
	grpcInternal
	grpcUnavailable
)

// DefaultConditions are the faults after which a request has most likely had no effect.
const DefaultConditions = connectFailure | refusedStream | serviceUnavailable | grpcUnavailable | grpcCancelled | grpcResourceExhausted

// ParseCondition returns the faults that Envoy knows by name, or none.
func ParseCondition(name string) Conditions {
	return map[string]Conditions{
		"connect-failure":        connectFailure,
		"refused-stream":         refusedStream,
		"reset":                  reset,
		"5xx":                    serverError | connectFailure | reset,
		"gateway-error":          gatewayError | connectFailure | reset,
		"retriable-status-codes": serviceUnavailable,
		"retriable-4xx":          conflict,
		"cancelled":              grpcCancelled,
		"deadline-exceeded":      grpcDeadlineExceeded,
		"resource-exhausted":     grpcResourceExhausted,
		"internal":               grpcInternal,
		"unavailable":            grpcUnavailable,
	}[name]
}

func statusFault(status int) Conditions {
	switch {
	case status == http.StatusServiceUnavailable:
		return serverError | gatewayError | serviceUnavailable
	case status == http.StatusBadGateway, status == http.StatusGatewayTimeout:
		return serverError | gatewayError
	case status >= 500:
		return serverError
	case status == http.StatusConflict:
		return conflict
	}
	return 0
}

// grpcFault reads the status of a call that failed before its first message.
func grpcFault(status string) Conditions {
	switch status {
	case "1":
		return grpcCancelled
	case "4":
		return grpcDeadlineExceeded
	case "8":
		return grpcResourceExhausted
	case "13":
		return grpcInternal
	case "14":
		return grpcUnavailable
	}
	return 0
}

// hangUpFault classes a connection that ended with no response. A server that
// is stopping does that to requests it has not begun, so a request that is safe
// to repeat counts as refused.
func hangUpFault(idempotent bool) Conditions {
	if idempotent {
		return reset | refusedStream
	}
	return reset
}

func isIdempotent(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}
