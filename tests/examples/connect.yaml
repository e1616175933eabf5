db.public.orders:
  records:
    customers: |
      {"op": "c", "source": {"ts_ms": 1772323200000}, "before": null, "after": {"id": 7, "level": "gold"}}
    orders: |
      {"op": "r", "source": {"ts_ms": 1772323200000}, "before": null, "after": {"id": 2, "status": "open"}}
      {"op": "c", "source": {"ts_ms": 1772323201000}, "before": null, "after": {"id": 1, "status": "open"}}
      {"op": "u", "source": {"ts_ms": 1772323202000}, "before": {"id": 1, "status": "open"}, "after": {"id": 1, "status": "closed"}}
      {"op": "u", "source": {"ts_ms": 1772323203000}, "before": {"id": 1, "status": "closed"}, "after": {"id": 1, "status": "open"}}
      {"op": "d", "source": {"ts_ms": 1772323204000}, "before": {"id": 1, "status": "open"}, "after": null}
  responses: |
    3s Reopened {id: 1}
