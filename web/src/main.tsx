import "./app.css";
document.body.textContent = "joust";
