"""What a period's audits prove about each limit."""
