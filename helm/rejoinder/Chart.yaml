apiVersion: v2
name: rejoinder
description: A Kafka-native sense-and-respond service, with temporal rules over business events
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [kafka, complex-event-processing, rules]
