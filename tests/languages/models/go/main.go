// Reads each message on stdin into its generated model, and writes the model out again.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	placed1 "models/OrderPlaced_v1"
	placed2 "models/OrderPlaced_v2"
	changed1 "models/OrderStatusChanged_v1"
	captured1 "models/PaymentCaptured_v1"
	refunded1 "models/PaymentRefunded_v1"
)

func model(name string, version int) any {
	return map[string]any{
		"OrderPlaced.v1":        &placed1.OrderPlaced{},
		"OrderPlaced.v2":        &placed2.OrderPlaced{},
		"OrderStatusChanged.v1": &changed1.OrderStatusChanged{},
		"PaymentCaptured.v1":    &captured1.PaymentCaptured{},
		"PaymentRefunded.v1":    &refunded1.PaymentRefunded{},
	}[fmt.Sprintf("%s.v%d", name, version)]
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for input.More() {
		var payload json.RawMessage
		must(input.Decode(&payload))
		var envelope struct {
			Type    string
			Version int
		}
		must(json.Unmarshal(payload, &envelope))
		event := model(envelope.Type, envelope.Version)
		must(json.Unmarshal(payload, event))
		must(output.Encode(event))
	}
}
